/* The order in which cached extents leave: least recently read first.
 *
 * It does no I/O, takes no lock and reads no clock, so a trace replays exactly. The caller locks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Embedded in each extent. All zeros is outside the order. */
struct eviction_item {
        struct eviction_item *older;
        struct eviction_item *newer;
};

struct eviction {
        struct eviction_item ends; /* Closes the ring: its newer is the oldest item. */
};

/* What one reader last read. All zeros at first; threads may share it. */
struct eviction_pass {
        _Atomic uint64_t last_key;
};

void eviction_init(struct eviction *eviction);
bool eviction_holds(const struct eviction_item *item);
/* For an extent that has just been fetched. */
void eviction_add(struct eviction *eviction, struct eviction_item *item);
/* For one that an earlier run left, which is older than all that this run has seen. */
void eviction_restore(struct eviction *eviction, struct eviction_item *item);
/* Both ignore an item that is outside the order. */
void eviction_remove(struct eviction *eviction, struct eviction_item *item);
void eviction_read(struct eviction *eviction, struct eviction_item *item);

/* Whether this read is one to report: many small reads in one pass over an extent count once. A
 * key names an extent, cached or not, and is never 0. Needs no lock. */
bool eviction_pass_enters(struct eviction_pass *pass, uint64_t key);
/* Notes a read of an extent that is not cached while the cache is full, and says whether it may
 * take the place of the next victim. */
bool eviction_may_displace(struct eviction *eviction, uint64_t key);
/* The item to evict next, which stays in the order until it is removed. NULL if there is none. */
struct eviction_item *eviction_next_victim(struct eviction *eviction);
