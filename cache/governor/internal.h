/* G1: a change is in the ledger before it decides any open. Configured rules hold even if no
 *     disk takes them.
 * G2: from before a change until its reclassification is durable, a marker lies in the cache
 *     folders. A worker that finds one reclassifies everything.
 * G3: a decision waits for no disk and no change, only for the swap of a pointer.
 *
 * Lock order: change_lock, then live_lock or timer_lock, which stand alone. */
#pragma once

#include <pthread.h>

#include "cache/cache.h"
#include "pin_set.h"

struct governor {
        struct cache *cache;
        struct ledger *ledger;
        int disk_fds[SETTINGS_MAX_DISKS];
        void (*distrust)(void *context);
        void *distrust_context;

        pthread_mutex_t change_lock; /* Held over a whole change. */
        bool unfinished;             /* Under it: a marker is due to an earlier change (G2). */
        bool unflushed;              /* Under it: a copy has been reviewed since the last flush. */
        bool failed;                 /* Under it: this change has left something to reclassify. */

        pthread_mutex_t live_lock; /* To write these takes both locks, and to read them either. */
        struct rule_set *rules;
        struct pin_set *pins;
        atomic_bool has_rules; /* These three spare an open the lock. */
        atomic_bool has_revalidate;
        atomic_bool has_pins;
        atomic_uint generation; /* Rises after each swap. */

        pthread_mutex_t timer_lock;
        pthread_cond_t timer_woken;
        bool pins_changed; /* under timer_lock */
        atomic_bool review_wanted;
        atomic_bool closing;
        bool has_timer;
        pthread_t timer;
};

/* governor.c. Takes the set, and returns the one before. */

struct rule_set *governor_publish_rules(struct governor *governor, struct rule_set *rules);

/* decide.c */

/* The caller releases the set. */
struct pin_set *governor_pins(struct governor *governor);
void governor_apply_pins(struct governor *governor, const char *path, struct treatment *treatment);
/* As metadata_trust_function. */
int64_t governor_trust(void *governor, const char *path, bool passage);

/* pins.c. Both need change_lock, or that no other thread runs. */

int pins_load(struct governor *governor);
/* Returns when the next lease ends, by the wall clock. */
int64_t pins_end_leases(struct governor *governor);

/* reclassify.c. All need change_lock. */

bool reclassify_is_marked(const struct governor *governor);
void reclassify_mark(struct governor *governor);
/* Gives what is cached under the tree its treatment anew. */
void reclassify_tree(struct governor *governor, const char *tree);
/* Ends a change, whether it was made or not. */
void reclassify_finish(struct governor *governor);
