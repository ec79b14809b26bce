/* Histograms of how long things took. They lie in the shared region, so the bounds are a format,
 * and a new kind takes a spare's place. */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/clock.h"

enum latency_kind {
        LATENCY_OPEN,
        LATENCY_READ,
        LATENCY_SOURCE_METADATA,
        LATENCY_SOURCE_DATA,
        LATENCY_KIND_ROOM = 8,
};

#define LATENCY_BOUNDS 14
/* So that processors seldom write to the same cache line. */
#define LATENCY_SHARDS 32

struct latency_shard {
        _Atomic uint64_t counts[LATENCY_BOUNDS + 1]; /* The last is beyond every bound. */
        _Atomic uint64_t sum_ns;
};

struct latency {
        struct latency_shard shards[LATENCY_SHARDS];
};

/* 10 us, 30 us, 100 us and so on, to 30 s. */
static inline int64_t latency_bound_ns(unsigned bucket)
{
        static const int64_t decades_ns[LATENCY_BOUNDS / 2] = {
                10000, 100000, 1000000, 10000000, 100000000, 1000000000, 10000000000};

        return decades_ns[bucket / 2] * (bucket % 2 ? 3 : 1);
}

static inline void latency_record(struct latency *latency, int64_t duration_ns)
{
        struct latency_shard *shard = &latency->shards[(unsigned)sched_getcpu() % LATENCY_SHARDS];
        unsigned bucket = 0;

        while (bucket < LATENCY_BOUNDS && duration_ns > latency_bound_ns(bucket))
                bucket++;
        atomic_fetch_add_explicit(&shard->counts[bucket], 1, memory_order_relaxed);
        atomic_fetch_add_explicit(&shard->sum_ns, (uint64_t)duration_ns, memory_order_relaxed);
}
