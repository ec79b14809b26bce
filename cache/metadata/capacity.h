/* The source's statfs figures, fetched in the background so that `df` never hangs with it. */
#pragma once

#include "base/pool.h"
#include "cache/source.h"

struct capacity {
        struct source *source;
        struct pool *pool;
        struct task task;
        int64_t good_for_ns;

        pthread_mutex_t lock; /* Guards the rest. */
        pthread_cond_t answered;
        bool asking;
        uint64_t answers;
        int64_t deadline_ns; /* Nobody waits longer for the call in progress. */
        int64_t expiry_ns;
        struct statvfs figures;
};

/* An answer of the source is repeated for good_for_ns. */
int capacity_init(struct capacity *capacity, struct source *source, int64_t good_for_ns);
/* Waits for a call in progress. */
void capacity_clear(struct capacity *capacity);
void capacity_read(struct capacity *capacity, struct statvfs *figures);
