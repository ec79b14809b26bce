/* The policy database: rules and pins, which are the user's data. Each cache disk has a whole copy
 * with a generation, and the newest wins, so disks may come and go. A change is all or nothing,
 * and is synced before it returns 0, which it does if at least one disk took it.
 *
 * Any thread may call; calls take turns and wait for disks, so keep them off the path of an open.
 * Callbacks must not call the ledger. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/failure.h"
#include "base/settings.h"
#include "policy/rules.h"

/* Every file of the ledger lies in a cache folder itself, under a name that begins so. */
#define LEDGER_NAME "policy.db"

struct ledger;

struct ledger_pin {
        uint64_t id;      /* from 1, never given twice */
        const char *path; /* a file or a tree, as in base/path.h */
        uint32_t owner_uid;
        int64_t created_ns;   /* wall clock */
        int64_t lease_end_ns; /* wall clock; 0 is no lease */
        const char *job;      /* NULL if none */
        uint64_t reserved_bytes;
        uint32_t shard_index; /* Only shard I of N is pinned; a count of 0 is everything. */
        uint32_t shard_count;
        const char *files; /* If not NULL, only these: paths, each ended by a NUL. */
        size_t files_bytes;
};

static inline bool ledger_pin_is_whole(const struct ledger_pin *pin)
{
        return pin->shard_count == 0 && pin->files_bytes == 0;
}

/* disk_fds has one folder for each of settings->caches, or -1; both stay the caller's and must
 * outlive the ledger. A damaged copy is kept aside and logged, and with no sound one the ledger
 * is empty. Fails only with -EPROTONOSUPPORT, for a newer format, or -ENOMEM. */
int ledger_open(const struct settings *settings, const int *disk_fds, struct ledger **ledger,
                struct failure *failure);
/* Writes anew each copy that was removed or replaced. So do every change, and closing. */
void ledger_mend(struct ledger *ledger);
/* Takes NULL. */
void ledger_close(struct ledger *ledger);

/* The caller releases the set, which may be NULL. */
int ledger_load_rules(struct ledger *ledger, struct rule_set **set);
int ledger_save_rules(struct ledger *ledger, const struct rule_set *set, struct failure *failure);
/* The same where only the configured rules have changed. It never outvotes an absent disk. */
int ledger_save_configured(struct ledger *ledger, const struct rule_set *set,
                           struct failure *failure);

/* In the order of their ids. A pin's strings last until visit() returns; any result but 0 ends
 * the walk and becomes its result. */
int ledger_load_pins(struct ledger *ledger,
                     int (*visit)(void *context, const struct ledger_pin *pin), void *context);
/* One change: removes the pins with these ids, if there, and writes `pins`. One whose id is 0 is
 * new, and is given its id on success; any other replaces the pin with that id. */
int ledger_change_pins(struct ledger *ledger, struct ledger_pin *pins, size_t pin_count,
                       const uint64_t *removed_ids, size_t removed_count, struct failure *failure);

/* How many damaged copies lie aside: `policy_damaged` in stats. Never waits. */
unsigned ledger_damaged_count(const struct ledger *ledger);
