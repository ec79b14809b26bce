/* All pins of a mount at one moment. A set never changes, and is counted by reference. A NULL set
 * is the empty one. */
#pragma once

#include <stdatomic.h>

#include "base/table.h"
#include "cache/governor.h"

struct pin {
        struct table_entry entry; /* by the hash of its path */
        struct ledger_pin row;
};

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
struct pin_set *pin_set_hold(struct pin_set *set);
void pin_set_release(struct pin_set *set);

/* As governor_pin_holders(). Allocates nothing, and takes one look-up for each part of the path. */
unsigned pin_set_holders(const struct pin_set *set, const char *path, uid_t uid);
/* What the pins need together: one that lies within another counts for nothing. */
uint64_t pin_set_reserved_bytes(const struct pin_set *set);

static inline void pin_set_cleanup(struct pin_set **set)
{
        pin_set_release(*set);
}

#define AUTO_PIN_SET __attribute__((cleanup(pin_set_cleanup)))
