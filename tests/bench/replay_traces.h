/* Seeded sequences of reads of equal extents. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CACHE_EXTENTS 2000U
#define KEY_LIMIT (64 * CACHE_EXTENTS)
#define MAX_READS (200 * (size_t)CACHE_EXTENTS)

struct trace {
        uint64_t seed;
        size_t count;
        size_t first_counted; /* Earlier reads only warm the cache. */
        uint32_t keys[MAX_READS];
};

struct workload {
        const char *name;
        void (*generate)(struct trace *trace);
};

/* Ends with a NULL name. */
extern const struct workload workloads[];
