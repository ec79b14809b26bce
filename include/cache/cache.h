/* The engine's parts, started and stopped together. */
#pragma once

#include "cache/copies.h"
#include "cache/metadata.h"

struct cache {
        const struct settings *settings;
        struct counters *counters;
        struct source *source;
        struct store *store;
        struct catalog *catalog;
        struct metadata *metadata;
        struct copies *copies;
        struct governor *governor;
        struct usage *usage; /* Set by whoever has the region, and closed with the rest. */
};

/* disk_fds are the folders that store_claim() locked. Makes no call on the source. */
int cache_open(struct cache *cache, const struct settings *settings, const int *disk_fds,
               const struct source_identity *identity, struct counters *counters,
               struct failure *failure);
/* Makes all that is cached durable. Safe while threads still wait for the source. */
void cache_sync(struct cache *cache);
/* Also saves the eviction order: see copies_flush(). */
void cache_flush(struct cache *cache);
/* Only once no thread uses the cache. */
void cache_close(struct cache *cache);
