/* Counters by dataset, user and job. They lie in the shared region, so they outlive a worker. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "cache/caller.h"
#include "cache/counters.h"

/* A row has the counters from COUNTER_OPEN_HITS to COUNTER_PASSTHROUGH_BYTES. */
#define USAGE_COUNTERS (COUNTER_PASSTHROUGH_BYTES + 1)
#define USAGE_NAME_BYTES 1024
/* The row of all that has no row of its own, or whose row the viewer may not see. */
#define USAGE_OTHER "(other)"

struct cache;

enum usage_kind {
        USAGE_DATASET, /* named by its path from the mount's root */
        USAGE_UID,     /* named by its number */
        USAGE_JOB,
        USAGE_KIND_COUNT,
};

struct usage_row {
        char name[USAGE_NAME_BYTES];
        uint64_t counters[USAGE_COUNTERS];
};

/* "dataset", "uid" or "job". */
static inline const char *usage_kind_name(enum usage_kind kind)
{
        return kind == USAGE_DATASET ? "dataset" : kind == USAGE_UID ? "uid" : "job";
}

/* Gives the rows, the most bytes first, in an array that the caller frees; returns their number.
 * Names are unique, and may hold any bytes. With no viewer it gives all rows and never blocks.
 * For a viewer that is neither root nor the mount's owner it may wait for the source. */
int usage_list(struct cache *cache, enum usage_kind kind, struct caller *viewer,
               struct usage_row **rows);
