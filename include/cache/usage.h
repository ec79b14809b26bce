/* Counters by dataset, user and job. They lie in the shared region, so they outlive a worker. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/usage_kind.h"
#include "cache/caller.h"
#include "cache/counters.h"

/* A row has the counters from COUNTER_OPEN_HITS to COUNTER_PASSTHROUGH_BYTES. */
#define USAGE_COUNTERS (COUNTER_PASSTHROUGH_BYTES + 1)
#define USAGE_NAME_BYTES 1024
/* The row of all that has no row of its own. */
#define USAGE_OTHER "(other)"

struct cache;
struct usage; /* cache->usage */

#define USAGE_MEMORY_BYTES ((size_t)16 << 20)

struct usage_row {
        char name[USAGE_NAME_BYTES];
        uint64_t counters[USAGE_COUNTERS];
        uint64_t preloaded_bytes; /* fetched by preloads, which count as neither hit nor miss */
};

/* The rows that one open file counts towards. It may lie in the region. Zeros are USAGE_OTHER. */
struct usage_account {
        uint64_t keys[USAGE_KIND_COUNT];
};

/* Gives the rows, the most bytes first, in an array that the caller frees; returns their number.
 * Names are unique, and may hold any bytes. A viewer that is neither root nor the mount's owner
 * gets only what that user did; NULL gets all. Never waits for I/O. */
int usage_list(struct cache *cache, enum usage_kind kind, struct caller *viewer,
               struct usage_row **rows);

/* memory has USAGE_MEMORY_BYTES: zeros, or what an earlier worker left. NULL without memory. */
struct usage *usage_open(void *memory);
/* Takes NULL. */
void usage_close(struct usage *usage);

/* Whom an open counts for. path is "" if it is unknown. Call it with no lock held: a thread's first
 * open may wait a moment to learn its job. */
struct usage_account usage_attribute(struct cache *cache, const struct caller *caller,
                                     const char *path);
/* Takes no lock. */
void usage_add(struct usage *usage, const struct usage_account *account, enum counter counter,
               uint64_t amount);

/* These two do nothing where cache->usage is NULL. */

/* Makes a folder that a preload names a dataset. */
void usage_name_dataset(struct cache *cache, const char *folder);
/* Counts what a preload has fetched of a file. With a NULL job it is the caller's own. */
void usage_count_preload(struct cache *cache, const struct caller *caller, const char *job,
                         const char *path, uint64_t fetched_bytes);
