/* Room that is set aside for a preload, and the holds that keep its files until it ends. */
#pragma once

#include <sys/queue.h>

#include "cache/copies.h"
#include "policy/rules.h"

/* What a preload wants of one rule. */
struct demand {
        struct treatment treatment;
        uint64_t bytes;
        uint64_t missing_bytes;
        uint64_t pinned_bytes;     /* cached and pinned already */
        uint64_t quota_room_bytes; /* The outcome: what the rule's quotas leave for it. */
};

/* Zero it, and set all but the outcomes. Sizes are footprints, except in the demands. */
struct reservation {
        uid_t user;
        uint64_t identity; /* Preloads of the same files share their room. */
        uint64_t bytes;
        uint64_t other_pins_bytes; /* What pins of other files have reserved, cached or not. */
        bool pinning;
        bool partial; /* It takes what there is. */
        unsigned demand_count;
        struct demand demands[RULES_MAX_COUNT + 1];

        uint64_t room_bytes;             /* The outcome: what the cache leaves for it. */
        const struct demand *over_quota; /* The outcome, or NULL. */
        bool granted;
        LIST_ENTRY(reservation) link;
};

/* Evicts nothing. Gives -ENOSPC if it does not fit beside pins, data of a higher priority and other
 * reservations, or within its quotas. A partial one is granted even then. */
int reservation_begin(struct copies *copies, struct reservation *reservation);
/* Takes one that was not granted, too. */
void reservation_end(struct copies *copies, struct reservation *reservation);

/* What the copy has and gains is no victim until copies_let_go(). It needs no reference meanwhile,
 * and can still be dropped on purpose. Returns false, and does nothing, if too many keep it. */
bool copy_keep(struct copy *copy);
void copies_let_go(struct copies *copies, uint64_t inode);
