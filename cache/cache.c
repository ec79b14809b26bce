#include "cache/cache.h"

#include "base/log.h"
#include "cache/catalog.h"
#include "cache/governor.h"
#include "cache/store.h"
#include "cache/usage.h"

#define FLUSH_LIMIT_NS (30 * SECOND_NS)

static int open_parts(struct cache *cache, const int *disk_fds,
                      const struct source_identity *identity, struct failure *failure)
{
        const struct settings *settings = cache->settings;
        int result = store_open(settings, disk_fds, identity, &cache->store, failure);

        if (result >= 0)
                result = catalog_open(cache->store, cache->counters, &cache->catalog, failure);
        if (result < 0)
                return result;

        result = source_create(settings->source, identity, cache->counters, &cache->source);
        if (result >= 0)
                result = metadata_create(settings, cache->source, cache->catalog, &cache->metadata);
        if (result >= 0)
                result = copies_create(settings, cache->store, cache->catalog, cache->counters,
                                       &cache->copies);
        if (result >= 0)
                return governor_open(cache, &cache->governor, failure);
        return failure_set(failure, result,
                           "cannot start the cache of %s: %s; check that /proc is mounted, and the "
                           "limits on memory, threads and open files",
                           settings->source, error_text(result));
}

int cache_open(struct cache *cache, const struct settings *settings, const int *disk_fds,
               const struct source_identity *identity, struct counters *counters,
               struct failure *failure)
{
        *cache = (struct cache){.settings = settings, .counters = counters};

        int result = open_parts(cache, disk_fds, identity, failure);
        if (result < 0)
                cache_close(cache);
        return result;
}

static void sync_catalogs(struct cache *cache)
{
        metadata_flush(cache->metadata);

        /* What a failed disk cannot record is merely fetched again. */
        int64_t deadline_ns = clock_monotonic_ns() + FLUSH_LIMIT_NS;
        for (unsigned disk = 0; disk < store_disk_count(cache->store); disk++)
                (void)catalog_wait(cache->catalog, disk, CATALOG_DURABLE, deadline_ns);
}

void cache_sync(struct cache *cache)
{
        copies_sync(cache->copies);
        sync_catalogs(cache);
}

void cache_flush(struct cache *cache)
{
        copies_flush(cache->copies);
        sync_catalogs(cache);
}

void cache_close(struct cache *cache)
{
        governor_close(cache->governor);
        usage_close(cache->usage);
        if (cache->copies)
                copies_destroy(cache->copies);
        if (cache->metadata)
                metadata_destroy(cache->metadata);
        catalog_close(cache->catalog);
        store_close(cache->store);
        source_destroy(cache->source);
        *cache = (struct cache){0};
}
