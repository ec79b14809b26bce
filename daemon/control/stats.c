#include "stats.h"

#include <unistd.h>

#include "base/cleanup.h"
#include "base/json_name.h"
#include "cache/governor.h"
#include "fuse/filesystem.h"

#define COUNTER(name) STATS_COUNTER, offsetof(struct stats_snapshot, counters[COUNTER_##name])
#define GAUGE(field) STATS_GAUGE, offsetof(struct stats_snapshot, field)

const struct stats_figure stats_figures[] = {
        {"open_hits", COUNTER(OPEN_HITS), "Opens that found all of the file cached"},
        {"open_partials", COUNTER(OPEN_PARTIALS), "Opens that found some of the file cached"},
        {"open_misses", COUNTER(OPEN_MISSES), "Opens that found none of the file cached"},
        {"hit_bytes", COUNTER(HIT_BYTES), "Bytes that the daemon answered from the cache"},
        {"miss_bytes", COUNTER(MISS_BYTES), "Bytes that the daemon answered from the source"},
        {"passthrough_opens", COUNTER(PASSTHROUGH_OPENS), "Opens handed to the kernel"},
        {"passthrough_bytes", COUNTER(PASSTHROUGH_BYTES),
         "Estimate of the bytes read by passthrough: the sizes of those files"},
        {"source_read_bytes", COUNTER(SOURCE_READ_BYTES), "Bytes read from the source"},
        {"source_write_bytes", COUNTER(SOURCE_WRITE_BYTES), "Bytes written to the source"},
        {"source_meta_ops", COUNTER(SOURCE_META_OPS), "Metadata calls on the source"},
        {"capacity_bytes", GAUGE(disks.limit_bytes), "The limit on disk use"},
        {"used_bytes", GAUGE(disks.used_bytes), "All disk use, catalog included"},
        {"cached_bytes", GAUGE(copies.cached_bytes), "File data in the cache"},
        {"cached_files", GAUGE(copies.cached_files), "Files that are cached whole"},
        {"pinned_bytes", GAUGE(copies.pinned_bytes), "File data protected from eviction"},
        {"evicted_bytes", COUNTER(EVICTED_BYTES), "Bytes dropped to make room"},
        {"damaged_files", COUNTER(DAMAGED_FILES), "Cache files found damaged or missing"},
        {"damaged_catalogs", COUNTER(DAMAGED_CATALOGS), "Catalogs found damaged"},
        {"scrubbed_bytes", COUNTER(SCRUBBED_BYTES), "Bytes that the background scrub found sound"},
        {"policy_damaged", GAUGE(policy_damaged), "Policy databases kept aside or unreadable"},
        {"worker_restarts", COUNTER(WORKER_RESTARTS), "Times that a dead worker was replaced"},
        {"upgrades", COUNTER(UPGRADES), "Times that the worker switched to the installed binary"},
        {"cache_suspended", GAUGE(cache_suspended),
         "1 while the cache is off after repeated crashes"},
        {0},
};

const char *const stats_source_states[] = {
        [SOURCE_OK] = "ok", [SOURCE_SLOW] = "slow", [SOURCE_DOWN] = "down"};

void stats_take(struct cache *cache, struct stats_snapshot *snapshot)
{
        for (int counter = 0; counter < COUNTER_ROOM; counter++)
                snapshot->counters[counter] = counter_value(cache->counters, counter);
        copies_usage(cache->copies, &snapshot->copies);
        store_usage(cache->store, &snapshot->disks);
        snapshot->cache_suspended = cache->settings->suspends_cache;
        snapshot->policy_damaged = governor_damaged_count(cache->governor);
}

uint64_t stats_value(const struct stats_snapshot *snapshot, const struct stats_figure *figure)
{
        return *(const uint64_t *)((const char *)snapshot + figure->offset);
}

json_t *stats_hit_ratio(const uint64_t *counters)
{
        uint64_t local = counters[COUNTER_HIT_BYTES] + counters[COUNTER_PASSTHROUGH_BYTES];
        uint64_t all = local + counters[COUNTER_MISS_BYTES];

        return all ? json_real((double)local / (double)all) : json_null();
}

static json_t *list_disks(struct store *store)
{
        AUTO_JSON json_t *disks = json_array();

        for (unsigned disk = 0; disk < store_disk_count(store); disk++) {
                struct disk_usage usage;

                store_disk_usage(store, disk, &usage);
                if (json_array_append_new(
                            disks, json_pack("{sosssIsI}", "path", json_name(usage.path), "state",
                                             disk_state_name(usage.state), "capacity_bytes",
                                             (json_int_t)usage.limit_bytes, "used_bytes",
                                             (json_int_t)usage.used_bytes)) < 0)
                        return NULL;
        }
        return take_pointer(&disks);
}

static int add_feature(json_t *stats, const char *key, const char *reason_key, const char *refusal)
{
        return json_object_set_new(stats, key, json_boolean(!refusal)) |
               json_object_set_new(stats, reason_key, refusal ? json_name(refusal) : json_null());
}

int stats_run(struct client *client, json_t **result, struct failure *failure)
{
        struct cache *cache = client->cache;
        struct stats_snapshot snapshot;
        AUTO_JSON json_t *stats = json_object();
        int lost = 0;

        stats_take(cache, &snapshot);
        lost |= json_object_set_new(stats, "version", json_string(EMBERFS_VERSION));
        lost |= json_object_set_new(stats, "source", json_name(cache->settings->source));
        lost |= json_object_set_new(stats, "mountpoint", json_name(cache->settings->mountpoint));
        lost |= json_object_set_new(stats, "source_state",
                                    json_string(stats_source_states[source_state(cache->source)]));
        lost |= json_object_set_new(stats, "hit_ratio", stats_hit_ratio(snapshot.counters));
        for (const struct stats_figure *figure = stats_figures; figure->name; figure++)
                lost |= json_object_set_new(
                        stats, figure->name,
                        json_integer((json_int_t)stats_value(&snapshot, figure)));
        lost |= json_object_set_new(stats, "worker_pid", json_integer(getpid()));
        lost |= add_feature(stats, "passthrough", "passthrough_reason",
                            filesystem_passthrough_refusal(client->filesystem));
        lost |= add_feature(stats, "io_uring", "io_uring_reason",
                            store_io_uring_reason(cache->store));
        lost |= json_object_set_new(stats, "disks", list_disks(cache->store));
        *result = lost ? NULL : take_pointer(&stats);
        return 0;
}
