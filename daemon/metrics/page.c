#include "page.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/json_name.h"
#include "base/macros.h"

PRINTF_LIKE(2, 3) static void add(struct page *page, const char *format, ...)
{
        va_list arguments;

        va_start(arguments, format);
        page->is_incomplete |= evbuffer_add_vprintf(page->text, format, arguments) < 0;
        va_end(arguments);
}

/* One byte that is not UTF-8 would fail the whole scrape, so names are first spelt as in JSON. */
static void add_escaped(struct page *page, const char *value)
{
        AUTO_JSON json_t *name = json_name(value);

        page->is_incomplete |= !name;
        for (const char *rest = name ? json_string_value(name) : ""; *rest;) {
                size_t plain = strcspn(rest, "\\\"\n");

                add(page, "%.*s", (int)plain, rest);
                rest += plain;
                if (*rest) {
                        add(page, "\\%c", *rest == '\n' ? 'n' : *rest);
                        rest++;
                }
        }
}

/* bound is a bucket's, or NULL. */
static void add_series(struct page *page, const char *suffix, const char *const *labels,
                       const char *bound)
{
        char separator = '{';

        add(page, "%s%s", page->family, suffix);
        for (; labels && *labels; labels += 2, separator = ',') {
                add(page, "%c%s=\"", separator, labels[0]);
                add_escaped(page, labels[1]);
                add(page, "\"");
        }
        if (bound)
                add(page, "%cle=\"%s\"", separator, bound);
        if (bound || separator == ',')
                add(page, "}");
}

void page_family(struct page *page, const char *name, enum page_type type, const char *help)
{
        static const char *const types[] = {
                [PAGE_COUNTER] = "counter", [PAGE_GAUGE] = "gauge", [PAGE_HISTOGRAM] = "histogram"};

        snprintf(page->family, sizeof(page->family), "emberfs_%s%s", name,
                 type == PAGE_COUNTER ? "_total" : "");
        add(page, "# HELP %s %s\n# TYPE %s %s\n", page->family, help, page->family, types[type]);
}

void page_sample(struct page *page, const char *const *labels, uint64_t value)
{
        add_series(page, "", labels, NULL);
        add(page, " %" PRIu64 "\n", value);
}

void page_histogram(struct page *page, const char *const *labels, const struct latency *latency)
{
        uint64_t count = 0;
        double sum_seconds = 0;

        for (unsigned bucket = 0; bucket <= LATENCY_BOUNDS; bucket++) {
                char bound[32] = "+Inf";

                for (unsigned shard = 0; shard < LATENCY_SHARDS; shard++)
                        count += latency->shards[shard].counts[bucket];
                if (bucket < LATENCY_BOUNDS)
                        snprintf(bound, sizeof(bound), "%g",
                                 (double)latency_bound_ns(bucket) / SECOND_NS);
                add_series(page, "_bucket", labels, bound);
                add(page, " %" PRIu64 "\n", count);
        }
        for (unsigned shard = 0; shard < LATENCY_SHARDS; shard++)
                sum_seconds += (double)latency->shards[shard].sum_ns / SECOND_NS;
        add_series(page, "_sum", labels, NULL);
        add(page, " %.9f\n", sum_seconds);
        add_series(page, "_count", labels, NULL);
        add(page, " %" PRIu64 "\n", count);
}
