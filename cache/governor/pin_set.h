/* All pins of a mount at one moment. A set never changes, and is counted by reference. A NULL set
 * is the empty one. */
#pragma once

#include <stdatomic.h>

#include "base/table.h"
#include "cache/governor.h"
#include "pin_list.h"

struct pin {
        struct table_entry entry; /* by the hash of its scope */
        struct ledger_pin row;    /* Its files are in the list instead, but files_bytes stays. */
        struct pin_list *list;    /* NULL for a tree */
};

/* The tree that holds all that it protects. */
static inline const char *pin_scope(const struct pin *pin)
{
        return pin->list ? pin->list->scope : pin->row.path;
}

/* Whether both are the same shard, or the same list, or neither. */
bool pin_selects_alike(const struct pin *pin, const struct pin *other);

struct pin_set {
        atomic_uint references;
        struct table by_path;
        size_t count;
        struct pin **pins; /* oldest first */
};

/* NULL without memory. */
struct pin_set *pin_set_create(void);
/* Only until the set is shared. Copies the row. */
int pin_set_add(struct pin_set *set, const struct ledger_pin *row);
/* The same for a pin of another set. */
int pin_set_add_pin(struct pin_set *set, const struct pin *pin);
struct pin_set *pin_set_hold(struct pin_set *set);
void pin_set_release(struct pin_set *set);

/* As governor_pin_holders(). Allocates nothing, and takes one look-up for each part of the path. */
unsigned pin_set_holders(const struct pin_set *set, const char *path, uid_t uid);
/* As governor_named_length(). */
size_t pin_set_named_length(const struct pin_set *set, const char *path);
/* What the pins need together: one that lies within another counts for nothing. */
uint64_t pin_set_reserved_bytes(const struct pin_set *set);

static inline void pin_set_cleanup(struct pin_set **set)
{
        pin_set_release(*set);
}

#define AUTO_PIN_SET __attribute__((cleanup(pin_set_cleanup)))
