/* Which cached extents leave, and for whom. docs/eviction.md gives the rule.
 *
 * One order spans all disks. Each item belongs to a group: a rule's files, of one user, pinned or
 * not. Nothing here does I/O, takes a lock or reads a clock, so a trace replays exactly; the caller
 * locks. Times are milliseconds of the wall clock. Calls take O(log groups). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "policy/treatment.h"

/* What a group held before it went unread for this long gives way at once. */
#define EVICTION_IDLE_MS (UINT64_C(30) * 60 * 1000)
/* As a newcomer's wanted_since_ms: it displaces whatever its priority allows. */
#define EVICTION_AT_ONCE UINT64_MAX

struct eviction;
struct eviction_group; /* Lives as long as the order. */

/* Embedded in each extent. All zeros is outside the order. */
struct eviction_item {
        struct eviction_item *older;
        struct eviction_item *newer; /* NULL while it is held */
        uint64_t read_ms : 44;       /* 0 once released */
        uint64_t lane : 20;          /* Its group and disk. */
};

/* NULL without memory. Destroying takes NULL, and leaves the items alone. */
struct eviction *eviction_create(unsigned disk_count, void *owner);
void eviction_destroy(struct eviction *eviction);

/* Groups. */

/* Finds or begins the group of this rule_id, user and pinned, and makes the treatment's priority,
 * quotas and expiry those of the whole rule. Pinned data counts towards the quotas, and is never a
 * victim. Pass user 0 where users need not be told apart. NULL without memory. */
struct eviction_group *eviction_group(struct eviction *eviction, const struct treatment *treatment,
                                      uint32_t user);
/* That of an all-zero treatment and user 0, which always exists. */
struct eviction_group *eviction_default_group(struct eviction *eviction);
/* As given to eviction_create(), so that whoever holds a group need not hold that too. Needs no
 * lock: a group lasts as long as its order. */
void *eviction_owner(const struct eviction_group *group);
/* Steps through all groups, from NULL to NULL. */
struct eviction_group *eviction_next_group(struct eviction *eviction, struct eviction_group *group);

struct eviction_account {
        struct treatment treatment; /* Only rule_id, pinned, priority, the quotas and expire_ns. */
        uint32_t user;
        uint64_t bytes;      /* The group's items. */
        uint64_t user_bytes; /* What counts against each quota, with what is expected. */
        uint64_t rule_bytes;
};

struct eviction_account eviction_account(const struct eviction_group *group);
uint64_t eviction_pinned_bytes(const struct eviction *eviction);
/* Counts bytes that are on their way in against the quotas, or with a negative number stops to. */
void eviction_expect(struct eviction_group *group, int64_t bytes);

/* Items. An item does not know its size, so give the same bytes each time. All but eviction_add()
 * ignore an item that is outside the order. */

bool eviction_holds(const struct eviction_item *item);
/* An item with an earlier read_ms than its group's latest goes to the nearer end of the group's
 * order, so add old items from the newest to the oldest. */
void eviction_add(struct eviction_group *group, unsigned disk, struct eviction_item *item,
                  uint64_t bytes, uint64_t read_ms);
void eviction_remove(struct eviction *eviction, struct eviction_item *item, uint64_t bytes);
/* Keeps the time of its last read. */
void eviction_move(struct eviction_group *group, struct eviction_item *item, uint64_t bytes);
void eviction_read(struct eviction *eviction, struct eviction_item *item, uint64_t now_ms);
/* Until it is read again, it goes before all others and gives way to anyone. Unpin it first. */
void eviction_release(struct eviction *eviction, struct eviction_item *item);
/* A held item counts for its group, but is no victim. Letting go of it is a read. */
void eviction_hold(struct eviction *eviction, struct eviction_item *item, uint64_t now_ms);
void eviction_let_go(struct eviction *eviction, struct eviction_item *item, uint64_t now_ms);

/* For an item of an earlier run, which was added as of this run's start. Go from the newest to the
 * oldest. The time in between counts as idle. */
void eviction_backdate(struct eviction *eviction, struct eviction_item *item, uint64_t read_ms);

/* What is not cached. A key names an extent. */

struct eviction_miss {
        uint64_t key;
        uint32_t start; /* The piece that was read, within an extent of at most 1 MiB. */
        uint32_t length;
};

/* Any read keeps its group from being idle. This is for one that finds room. */
void eviction_note_activity(struct eviction_group *group, uint64_t now_ms);
/* Notes a piece that found no room, and returns the newcomer's wanted_since_ms. Pieces count as one
 * read, in any order and from any reader, until they repeat themselves. */
uint64_t eviction_note_miss(struct eviction_group *group, const struct eviction_miss *miss,
                            uint64_t now_ms);
/* What the next read of the extent will be told. For read-ahead. */
uint64_t eviction_foresee_miss(struct eviction *eviction, uint64_t key, uint64_t now_ms);

/* Rises with each read and release. */
uint64_t eviction_changes(const struct eviction *eviction);
/* Writes the next part of the history, from position 0 on. Returns its length, or 0 at the end. */
size_t eviction_export_history(const struct eviction *eviction, size_t *position, void *part,
                               size_t capacity);
/* Takes parts in any order, and ignores what makes no sense. */
void eviction_import_history(struct eviction *eviction, const void *part, size_t length);

/* Victims stay in the order until they are removed. Each call gives NULL if there is none. */

struct eviction_newcomer {
        struct eviction_group *group;
        uint64_t wanted_since_ms; /* It has been read three times since; 0 if it has not. */
        uint64_t now_ms;
};

/* The disk's next: what is released, then the least recently read of the lowest priority. */
struct eviction_item *eviction_next_victim(struct eviction *eviction, unsigned disk);
/* Whether the first of two victims goes before the second. */
bool eviction_precedes(const struct eviction *eviction, const struct eviction_item *item,
                       const struct eviction_item *other);
/* Whether this many more bytes would exceed one of the group's quotas. */
bool eviction_exceeds_quota(const struct eviction_group *group, uint64_t bytes);
/* The next of the user's own, or else of the rule's, whichever quota that is. On any disk. */
struct eviction_item *eviction_quota_victim(struct eviction_group *group, uint64_t bytes);
/* The group's least recently read, on any disk. Pinned groups have one too. */
struct eviction_item *eviction_oldest(struct eviction_group *group);
/* The admission rule, for a victim of either kind. */
bool eviction_gives_way(const struct eviction_item *victim,
                        const struct eviction_newcomer *newcomer);
