/* The changes that are open, and a trace of those that have ended, so that a fetch can tell
 * whether it overlapped one. The caller locks, except for changes_ticket(). */
#pragma once

#include <stdatomic.h>

#include "cache/metadata.h"

#define CHANGES_TRACE_SLOTS 16384

/* All zeros is a valid start. */
struct changes {
        struct metadata_change *open;
        _Atomic uint64_t ended_count;
        /* By hash of what a change touched: ended_count as it ended. Keys that share a slot make a
         * fetch look overlapped, which only costs a second try. */
        uint64_t trace[CHANGES_TRACE_SLOTS];
};

/* In rising order of harm. */
enum overlap {
        OVERLAP_NONE,
        OVERLAP_CHILD, /* A name in this folder is changing or has changed; its permissions hold. */
        OVERLAP_ENDED,
        OVERLAP_OPEN,
};

void changes_add(struct changes *changes, struct metadata_change *change);
void changes_remove(struct changes *changes, struct metadata_change *change);
/* Take one before asking the source or the catalog. */
uint64_t changes_ticket(struct changes *changes);
/* inode is 0 if unknown. */
enum overlap changes_overlap(const struct changes *changes, uint64_t ticket, const char *path,
                             uint64_t inode);
