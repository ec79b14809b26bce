/* Names, types and labels are a promise: add to them, and change none. */
#include "families.h"

#include <errno.h>
#include <string.h>

#include "../control/stats.h"
#include "base/cleanup.h"
#include "cache/usage.h"
#include "fuse/filesystem.h"

#define MAX_DATASETS 32

struct scrape {
        struct page page;
        struct cache *cache;
        struct filesystem *filesystem;
};

struct family {
        const char *name;
        enum page_type type;
        void (*write)(struct scrape *scrape, size_t detail);
        size_t detail;
        const char *help;
};

static void write_info(struct scrape *scrape, size_t unused)
{
        const struct settings *settings = scrape->cache->settings;

        page_sample(&scrape->page,
                    LABELS("version", EMBERFS_VERSION, "source", settings->source, "mountpoint",
                           settings->mountpoint),
                    1);
}

static void write_features(struct scrape *scrape, size_t unused)
{
        page_sample(&scrape->page, LABELS("feature", "passthrough"),
                    !filesystem_passthrough_refusal(scrape->filesystem));
        page_sample(&scrape->page, LABELS("feature", "io_uring"),
                    !store_io_uring_reason(scrape->cache->store));
}

static void write_source_state(struct scrape *scrape, size_t unused)
{
        enum source_state now = source_state(scrape->cache->source);

        for (enum source_state state = SOURCE_OK; state <= SOURCE_DOWN; state++)
                page_sample(&scrape->page, LABELS("state", stats_source_states[state]),
                            state == now);
}

static void write_disk_states(struct scrape *scrape, size_t unused)
{
        for (unsigned disk = 0; disk < store_disk_count(scrape->cache->store); disk++) {
                struct disk_usage usage;

                store_disk_usage(scrape->cache->store, disk, &usage);
                for (enum disk_state state = DISK_OK; state <= DISK_FAILED; state++)
                        page_sample(&scrape->page,
                                    LABELS("disk", usage.path, "state", disk_state_name(state)),
                                    state == usage.state);
        }
}

static void write_disk_bytes(struct scrape *scrape, size_t offset)
{
        for (unsigned disk = 0; disk < store_disk_count(scrape->cache->store); disk++) {
                struct disk_usage usage;

                store_disk_usage(scrape->cache->store, disk, &usage);
                page_sample(&scrape->page, LABELS("disk", usage.path),
                            *(const uint64_t *)((const char *)&usage + offset));
        }
}

static void write_latency(struct scrape *scrape, size_t kind)
{
        page_histogram(&scrape->page, NULL, &scrape->cache->counters->latencies[kind]);
}

static void write_source_latency(struct scrape *scrape, size_t unused)
{
        const struct latency *latencies = scrape->cache->counters->latencies;

        page_histogram(&scrape->page, LABELS("kind", "data"), &latencies[LATENCY_SOURCE_DATA]);
        page_histogram(&scrape->page, LABELS("kind", "metadata"),
                       &latencies[LATENCY_SOURCE_METADATA]);
}

/* Those that stats_figures[] lacks. */
static const struct family families[] = {
        {"info", PAGE_GAUGE, write_info, 0, "Always 1; its labels describe the mount"},
        {"feature_enabled", PAGE_GAUGE, write_features, 0, "1 if the kernel's feature is in use"},
        {"source_state", PAGE_GAUGE, write_source_state, 0, "1 for the source's present state"},
        {"disk_state", PAGE_GAUGE, write_disk_states, 0, "1 for each cache disk's present state"},
        {"disk_capacity_bytes", PAGE_GAUGE, write_disk_bytes,
         offsetof(struct disk_usage, limit_bytes), "Each cache disk's share of the limit"},
        {"disk_used_bytes", PAGE_GAUGE, write_disk_bytes, offsetof(struct disk_usage, used_bytes),
         "All use of each cache disk, catalog included"},
        {"open_duration_seconds", PAGE_HISTOGRAM, write_latency, LATENCY_OPEN,
         "Time in the daemon for an open"},
        {"read_duration_seconds", PAGE_HISTOGRAM, write_latency, LATENCY_READ,
         "Time in the daemon for a read that it serves"},
        {"source_call_duration_seconds", PAGE_HISTOGRAM, write_source_latency, 0,
         "Time for a call on the source"},
};

static void write_figures(struct scrape *scrape)
{
        struct stats_snapshot snapshot;

        stats_take(scrape->cache, &snapshot);
        for (const struct stats_figure *figure = stats_figures; figure->name; figure++) {
                page_family(&scrape->page, figure->name,
                            figure->kind == STATS_COUNTER ? PAGE_COUNTER : PAGE_GAUGE,
                            figure->help);
                page_sample(&scrape->page, NULL, stats_value(&snapshot, figure));
        }
}

/* There is no series for the rest: it would fall as a dataset left it, and read as a reset. */
static void write_dataset_family(struct page *page, const struct stats_figure *figure,
                                 size_t counter, const struct usage_row *rows, int count)
{
        char name[64];

        snprintf(name, sizeof(name), "dataset_%s", figure->name);
        page_family(page, name, PAGE_COUNTER, figure->help);
        for (int row = 0, shown = 0; row < count && shown < MAX_DATASETS; row++) {
                if (strcmp(rows[row].name, USAGE_OTHER) == 0)
                        continue;
                page_sample(page, LABELS("dataset", rows[row].name), rows[row].counters[counter]);
                shown++;
        }
}

static void write_datasets(struct scrape *scrape)
{
        AUTO_FREE struct usage_row *rows = NULL;
        int count = usage_list(scrape->cache, USAGE_DATASET, NULL, &rows);

        scrape->page.is_incomplete |= count < 0;
        for (const struct stats_figure *figure = stats_figures; figure->name; figure++) {
                size_t counter = (figure->offset - offsetof(struct stats_snapshot, counters)) /
                                 sizeof(uint64_t);

                if (counter < USAGE_COUNTERS)
                        write_dataset_family(&scrape->page, figure, counter, rows, count);
        }
}

int families_write(struct cache *cache, struct filesystem *filesystem, struct evbuffer *text)
{
        struct scrape scrape = {.page.text = text, .cache = cache, .filesystem = filesystem};

        write_figures(&scrape);
        for (const struct family *row = families; row < families + ARRAY_LENGTH(families); row++) {
                page_family(&scrape.page, row->name, row->type, row->help);
                row->write(&scrape, row->detail);
        }
        /* A scraper is nobody in particular, and a folder's name may be private. */
        if (cache->settings->metrics_datasets)
                write_datasets(&scrape);
        return scrape.page.is_incomplete ? -ENOMEM : 0;
}
