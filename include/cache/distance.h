/* Whether one kind of call on the source costs a round trip. If so, and it serves only the cache,
 * it is made after the job has its answer. All zeros at first; threads may share it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/clock.h"

#define DISTANCE_SLOW_NS (MILLISECOND_NS / 3)
#define DISTANCE_SLOW_CALLS 16

struct distance {
        atomic_uint slow_count; /* in a row */
};

static inline bool distance_is_long(const struct distance *distance)
{
        return distance->slow_count >= DISTANCE_SLOW_CALLS;
}

/* Notes a call that has just ended. */
static inline void distance_note(struct distance *distance, int64_t started_ns)
{
        if (clock_monotonic_ns() - started_ns < DISTANCE_SLOW_NS)
                distance->slow_count = 0;
        else if (!distance_is_long(distance))
                distance->slow_count++;
}
