#include "breakdown.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json_name.h"
#include "base/units.h"
#include "base/usage_kind.h"
#include "call.h"
#include "output.h"

#define COLUMNS "%9s  %11s  %11s  %11s  %13s  %13s  "

struct gathering {
        json_t *by_name; /* A request that is repeated sends a row again, with later counts. */
        bool lost;
};

const char *breakdown_find(const char *typed)
{
        for (unsigned kind = 0; kind < USAGE_KIND_COUNT; kind++)
                if (strcasecmp(typed, usage_kind_name(kind)) == 0)
                        return usage_kind_name(kind);
        return NULL;
}

uint64_t breakdown_local_bytes(const json_t *row)
{
        return number_at(row, "hit_bytes") + number_at(row, "passthrough_bytes");
}

uint64_t breakdown_opens(const json_t *row)
{
        return number_at(row, "open_hits") + number_at(row, "open_partials") +
               number_at(row, "open_misses");
}

static void heard(void *context, const char *kind, json_t *row)
{
        struct gathering *gathering = context;

        if (strcmp(kind, "row") == 0)
                gathering->lost |=
                        json_object_set(gathering->by_name, text_at(row, "name"), row) < 0;
}

enum exit_code breakdown_fetch(const struct location *location, const char *by, json_t **rows)
{
        AUTO_JSON json_t *by_name = json_object();
        AUTO_JSON json_t *list = json_array();
        AUTO_JSON json_t *result = NULL;
        struct gathering gathering = {.by_name = by_name};
        const char *name;
        char request[32];
        json_t *row;

        (void)snprintf(request, sizeof(request), "stats-by-%s", by);
        enum exit_code code = call_daemon(&(struct call){.location = location,
                                                         .subject = location->mount->mountpoint,
                                                         .request = request,
                                                         .repeatable = true,
                                                         .heard = heard,
                                                         .context = &gathering},
                                          &result);
        if (code != EXIT_DONE)
                return code;
        json_object_foreach (by_name, name, row)
                gathering.lost |= json_array_append(list, row) < 0;
        if (gathering.lost || !list)
                return output_no_memory();
        *rows = take_pointer(&list);
        return EXIT_DONE;
}

static void print_row(const json_t *row)
{
        const json_t *ratio = json_object_get(row, "hit_ratio");

        printf(COLUMNS,
               json_is_number(ratio) ? units_percent(100 * json_number_value(ratio)).text : "-",
               units_size(breakdown_local_bytes(row)).text,
               units_size(number_at(row, "miss_bytes")).text,
               units_size(number_at(row, "preloaded_bytes")).text,
               units_count(breakdown_opens(row)).text,
               units_count(number_at(row, "open_hits")).text);
        output_name(json_object_get(row, "name"));
        putchar('\n');
}

enum exit_code breakdown_show(const struct location *location, const char *by, bool as_json)
{
        AUTO_JSON json_t *rows = NULL;
        enum exit_code code = breakdown_fetch(location, by, &rows);

        if (code != EXIT_DONE)
                return code;
        if (as_json) {
                AUTO_JSON json_t *report = json_pack("{sssO}", "by", by, "rows", rows);

                return output_json(report);
        }
        printf(COLUMNS, "HIT RATIO", "FROM CACHE", "FROM SOURCE", "PRELOADED", "OPENS",
               "OPEN HITS");
        for (const char *letter = by; *letter; letter++)
                putchar(toupper(*letter));
        putchar('\n');
        for (size_t i = 0; i < json_array_size(rows); i++)
                print_row(json_array_get(rows, i));
        return EXIT_DONE;
}
