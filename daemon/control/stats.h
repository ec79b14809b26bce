/* The figures of `stats`, declared once for every way of showing them. */
#pragma once

#include "cache/store.h"
#include "client.h"

struct stats_snapshot {
        uint64_t counters[COUNTER_ROOM];
        struct copies_usage copies;
        struct disk_usage disks;
        uint64_t policy_damaged;
        uint64_t cache_suspended;
};

enum stats_kind {
        STATS_COUNTER, /* only ever rises */
        STATS_GAUGE,
};

struct stats_figure {
        const char *name;
        enum stats_kind kind;
        size_t offset; /* of a uint64_t in the snapshot */
        const char *help;
};

/* Ends with a row that has no name. Each row is also a Prometheus metric, so its name is for ever.
 */
extern const struct stats_figure stats_figures[];
/* By enum source_state. */
extern const char *const stats_source_states[];

/* Never blocks on I/O. */
void stats_take(struct cache *cache, struct stats_snapshot *snapshot);
uint64_t stats_value(const struct stats_snapshot *snapshot, const struct stats_figure *figure);
/* Of counters by enum counter; JSON's null if nothing was read. */
json_t *stats_hit_ratio(const uint64_t *counters);

int stats_run(struct client *client, json_t **result, struct failure *failure);
