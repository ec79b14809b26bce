/* Counters since the mount. They lie in the shared region, so a new one takes a spare's place. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "cache/latency.h"

enum counter {
        COUNTER_OPEN_HITS,
        COUNTER_OPEN_PARTIALS,
        COUNTER_OPEN_MISSES,
        COUNTER_HIT_BYTES,
        COUNTER_MISS_BYTES,
        COUNTER_PASSTHROUGH_OPENS,
        COUNTER_PASSTHROUGH_BYTES,
        COUNTER_SOURCE_READ_BYTES,
        COUNTER_SOURCE_META_OPS,
        COUNTER_SOURCE_WRITE_BYTES,
        COUNTER_EVICTED_BYTES,
        COUNTER_DAMAGED_FILES,
        COUNTER_DAMAGED_CATALOGS,
        COUNTER_WORKER_RESTARTS,
        COUNTER_SCRUBBED_BYTES,
        COUNTER_UPGRADES,
        COUNTER_ROOM = 128,
};

struct counters {
        _Atomic uint64_t values[COUNTER_ROOM];
        /* A bit for each disk whose catalog is discarded but not yet removed. A failed disk cannot
         * tell the next worker so. */
        _Atomic uint64_t discarded_catalogs;
        struct latency latencies[LATENCY_KIND_ROOM];
};

static inline void counter_add(struct counters *counters, enum counter counter, uint64_t amount)
{
        atomic_fetch_add_explicit(&counters->values[counter], amount, memory_order_relaxed);
}

static inline uint64_t counter_value(struct counters *counters, enum counter counter)
{
        return atomic_load_explicit(&counters->values[counter], memory_order_relaxed);
}
