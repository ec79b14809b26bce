#include "top_report.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json_name.h"
#include "breakdown.h"
#include "call.h"
#include "output.h"

struct interval {
        const json_t *before, *after;
        double seconds; /* 0 if there is no earlier sample */
};

struct ranked {
        uint64_t bytes_per_second;
        size_t position;
        json_t *rates;
};

/* A row's counts start again once it has been recycled. */
static uint64_t rise(uint64_t before, uint64_t after)
{
        return after > before ? after - before : 0;
}

static uint64_t rise_at(const struct interval *interval, const char *key)
{
        return rise(number_at(interval->before, key), number_at(interval->after, key));
}

/* Rounds up, so that only nothing is 0. */
static json_int_t rate(const struct interval *interval, uint64_t amount)
{
        double exact = interval->seconds > 0 ? (double)amount / interval->seconds : 0;
        json_int_t whole = (json_int_t)exact;

        return whole + ((double)whole < exact);
}

static json_t *read_rates(const struct interval *interval)
{
        uint64_t local = rise(breakdown_local_bytes(interval->before),
                              breakdown_local_bytes(interval->after));
        uint64_t missed = rise_at(interval, "miss_bytes");
        uint64_t opens = rise(breakdown_opens(interval->before), breakdown_opens(interval->after));
        bool has_read = interval->seconds > 0 && local + missed > 0;

        return json_pack("{sosIsIsI}", "hit_ratio",
                         has_read ? json_real((double)local / (double)(local + missed))
                                  : json_null(),
                         "hit_bytes_per_second", rate(interval, local), "miss_bytes_per_second",
                         rate(interval, missed), "opens_per_second", rate(interval, opens));
}

static int add_rate(json_t *rates, const struct interval *interval, const char *key)
{
        char name[64];

        (void)snprintf(name, sizeof(name), "%s_per_second", key);
        return json_object_set_new(rates, name,
                                   json_integer(rate(interval, rise_at(interval, key))));
}

/* The daemon's order, by bytes since the mount, breaks ties. */
static int busiest_first(const void *left_row, const void *right_row)
{
        const struct ranked *left = left_row, *right = right_row;

        if (left->bytes_per_second != right->bytes_per_second)
                return left->bytes_per_second > right->bytes_per_second ? -1 : 1;
        return left->position < right->position ? -1 : 1;
}

static json_t *rank_rows(const struct interval *whole, const char *key)
{
        const json_t *before = json_object_get(whole->before, key);
        const json_t *after = json_object_get(whole->after, key);
        size_t count = json_array_size(after);
        AUTO_FREE struct ranked *ranks = calloc(count + 1, sizeof(*ranks));
        AUTO_JSON json_t *earlier = json_object();
        AUTO_JSON json_t *list = json_array();
        int lost = 0;

        if (!ranks)
                return NULL;
        for (size_t i = 0; i < json_array_size(before); i++)
                lost |= json_object_set(earlier, text_at(json_array_get(before, i), "name"),
                                        json_array_get(before, i));
        for (size_t i = 0; i < count; i++) {
                const json_t *row = json_array_get(after, i);
                struct interval interval = {json_object_get(earlier, text_at(row, "name")), row,
                                            whole->seconds};
                json_t *rates = read_rates(&interval);
                uint64_t total = breakdown_local_bytes(row) + number_at(row, "miss_bytes");

                lost |= json_object_set_new(rates, "name", json_string(text_at(row, "name")));
                lost |= json_object_set_new(rates, "read_bytes", json_integer((json_int_t)total));
                lost |= add_rate(rates, &interval, "preloaded_bytes");
                ranks[i] = (struct ranked){number_at(rates, "hit_bytes_per_second") +
                                                   number_at(rates, "miss_bytes_per_second") +
                                                   number_at(rates, "preloaded_bytes_per_second"),
                                           i, rates};
        }
        qsort(ranks, count, sizeof(*ranks), busiest_first);
        for (size_t i = 0; i < count; i++)
                lost |= json_array_append_new(list, ranks[i].rates);
        return lost ? NULL : take_pointer(&list);
}

static json_t *compare(const json_t *before, const json_t *after)
{
        uint64_t elapsed_ns = before ? number_at(after, "ns") - number_at(before, "ns") : 0;
        struct interval samples = {before, after, (double)elapsed_ns / (double)SECOND_NS};
        struct interval stats = {json_object_get(before, "stats"), json_object_get(after, "stats"),
                                 samples.seconds};
        AUTO_JSON json_t *report = read_rates(&stats);
        int lost = add_rate(report, &stats, "source_read_bytes");

        lost |= add_rate(report, &stats, "source_meta_ops");
        lost |= add_rate(report, &stats, "evicted_bytes");
        lost |= json_object_set_new(report, "time", json_integer(clock_wall_ns() / SECOND_NS));
        lost |= json_object_set_new(report, "seconds", json_real(samples.seconds));
        lost |= json_object_set_new(report, "datasets", rank_rows(&samples, "datasets"));
        lost |= json_object_set_new(report, "jobs", rank_rows(&samples, "jobs"));
        lost |= json_object_set_new(report, "stats", json_deep_copy(stats.after));
        return lost ? NULL : take_pointer(&report);
}

enum exit_code top_report_take(const struct location *location, json_t **sample, json_t **report)
{
        AUTO_JSON json_t *stats = NULL;
        AUTO_JSON json_t *datasets = NULL;
        AUTO_JSON json_t *jobs = NULL;
        struct call call = {.location = location,
                            .subject = location->mount->mountpoint,
                            .request = "stats",
                            .repeatable = true,
                            .outlasts_silence = *sample != NULL};
        enum exit_code code = call_daemon(&call, &stats);
        json_int_t now_ns = clock_monotonic_ns();

        if (code == EXIT_DONE)
                code = breakdown_fetch(location, "dataset", &datasets);
        if (code == EXIT_DONE)
                code = breakdown_fetch(location, "job", &jobs);
        if (code != EXIT_DONE)
                return code;

        AUTO_JSON json_t *before = *sample;
        *sample = json_pack("{sIsOsOsO}", "ns", now_ns, "stats", stats, "datasets", datasets,
                            "jobs", jobs);
        *report = *sample ? compare(before, *sample) : NULL;
        return *report ? EXIT_DONE : output_no_memory();
}
