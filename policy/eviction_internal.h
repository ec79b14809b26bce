/* What the eviction_*.c files share.
 *
 * V1: a lane is one group's items on one disk, less those that are held, in the order of reading.
 * V2: every unpinned lane is in its disk's heap and in its rule's, by the lane's oldest item. Empty
 *     lanes sink to the bottom, so only a new group allocates. */
#pragma once

#include "base/table.h"
#include "policy/eviction.h"

enum heap_kind {
        HEAP_OF_DISK,
        HEAP_OF_RULE,
        HEAP_KINDS,
};

struct lane {
        struct eviction_item ends; /* Closes the ring: its newer is the oldest item. */
        struct eviction_group *group;
        unsigned disk;
        int priority; /* A copy, so that a rule's lanes can change their places one by one. */
        uint32_t places[HEAP_KINDS];
};

struct lanes {
        struct lane **at;
        uint32_t count;
        uint32_t capacity;
};

struct rule_share {
        struct treatment terms;
        uint64_t bytes;
        struct lanes heap;
};

struct eviction_group {
        struct table_entry entry;
        struct eviction *eviction;
        struct rule_share *rule;     /* Owned by the rule's unpinned group of user 0. */
        struct eviction_group *twin; /* The same user's unpinned group, which may be this one. */
        uint32_t user;
        bool pinned;
        uint64_t bytes;
        uint64_t user_bytes; /* Kept in the twin. */

        uint64_t active_ms;     /* The last read, cached or not. */
        uint64_t idle_until_ms; /* Items last read by then lay through an idle time. */
        uint64_t recalled_ms;   /* The last read of an earlier run. */
        uint64_t item_count;
        uint64_t revived_count;  /* Of those items, how many were read again, */
        uint64_t departed_count; /* and how many left. */
        struct lane lanes[];
};

struct history {
        struct history_entry *entries;
        size_t bucket_count;
};

/* See eviction_trend.c. */
struct trend {
        uint64_t reads; /* These three are of the current window. */
        uint64_t hits;
        uint64_t near_misses;
        uint64_t window_ms; /* When it began, */
        uint64_t near_ms;   /* and when the one before did. */
        unsigned spell_windows;
        unsigned last_spell_windows;
        unsigned calm_windows;
};

struct eviction {
        void *owner;
        unsigned disk_count;
        uint64_t item_count;
        uint64_t pinned_bytes;
        uint64_t changes;
        struct table groups;
        struct lanes lanes; /* By an item's lane, less 1. */
        struct history history;
        struct trend trend;
        struct lanes heaps[];
};

static inline struct eviction_item *lane_oldest(const struct lane *lane)
{
        return lane->ends.newer == &lane->ends ? NULL : lane->ends.newer;
}

/* Makes room for this many more. */
int lanes_reserve(struct lanes *lanes, uint32_t count);
void lane_enter_heaps(struct lane *lane);
/* After its oldest item or its priority has changed. */
void lane_settle(struct lane *lane);
bool lane_goes_before(const struct lane *lane, const struct lane *other);

void trend_note_hit(struct eviction *eviction, uint64_t now_ms);
/* last_read_ms is 0 if it is not known. Returns whether every newcomer is to be admitted. */
bool trend_note_miss(struct eviction *eviction, uint64_t last_read_ms, uint64_t now_ms);
