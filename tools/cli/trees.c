#include "trees.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/json_name.h"
#include "base/units.h"
#include "call.h"
#include "output.h"

#define COLUMN_WIDTH 11

const struct tree_column trees_preload_columns[] = {
        {"SHARE", "percent"},
        {"FETCHED", "fetched_bytes"},
        {"SIZE", "bytes"},
        {"FILES", "files"},
        {0},
};

struct listener {
        const struct tree_job *job;
        struct location location;
};

enum exit_code worse_outcome(enum exit_code one, enum exit_code other)
{
        return one == EXIT_DONE || (one == EXIT_NOT_CACHED && other != EXIT_DONE) ? other : one;
}

static double percent_cached(const json_t *figures)
{
        uint64_t bytes = number_at(figures, "bytes"), cached = number_at(figures, "cached_bytes");

        return cached >= bytes ? 100 : 100 * (double)cached / (double)bytes;
}

void trees_name_failure(const struct location *location, const json_t *body)
{
        char path[PATH_BYTES], shown[SHOWN_PATH_BYTES];

        if (json_name_read(json_object_get(body, "path"), path, sizeof(path)) < 0)
                return;
        location_show(location, path, shown);
        complain(EXIT_FAILED, "%s: %s", shown, text_at(body, "message"));
}

static void heard(void *context, const char *kind, json_t *body)
{
        const struct listener *listener = context;
        const struct tree_job *job = listener->job;
        char path[PATH_BYTES], shown[SHOWN_PATH_BYTES];

        if (strcmp(kind, "progress") == 0 && !job->listed)
                output_progress("%s: %s files, %s of %s cached", job->request,
                                units_count(number_at(body, "files")).text,
                                units_size(number_at(body, "cached_bytes")).text,
                                units_size(number_at(body, "bytes")).text);
        if (json_name_read(json_object_get(body, "path"), path, sizeof(path)) < 0)
                return;
        location_show(&listener->location, path, shown);
        if (strcmp(kind, "failure") == 0)
                trees_name_failure(&listener->location, body);
        else if (strcmp(kind, "file") == 0 && job->listed && percent_cached(body) >= 100)
                job->listed(job->context, shown);
}

bool trees_add_to_report(json_t *report, const char *typed, json_t *figures)
{
        const char *key;
        json_t *value;
        int lost = 0;

        json_object_foreach (figures, key, value) {
                json_int_t sum = (json_int_t)number_at(report, key) + json_integer_value(value);

                lost |= json_object_set_new(report, key, json_integer(sum));
        }
        lost |= json_object_set_new(report, "percent", json_real(percent_cached(report)));
        lost |= json_object_set_new(figures, "percent", json_real(percent_cached(figures)));
        lost |= json_object_set_new(figures, "path", json_name(typed));
        lost |= json_array_append(json_object_get(report, "paths"), figures);
        return !lost;
}

static enum exit_code ask_one(const struct tree_job *job, const struct mount_table *table,
                              const char *typed, json_t *report)
{
        struct listener listener = {.job = job};
        struct call call = {
                .location = &listener.location,
                .subject = typed,
                .request = job->request,
                .repeatable = true,
                .heard = heard,
                .context = &listener,
        };
        AUTO_JSON json_t *fields = NULL;
        AUTO_JSON json_t *figures = NULL;
        enum exit_code code = location_find(table, typed, &listener.location);

        if (code != EXIT_DONE)
                return code;
        call.fields = fields = json_pack("{so}", "path", json_name(listener.location.path));
        if (!fields || (job->fields && json_object_update(fields, job->fields) < 0) ||
            (job->listed && json_object_set_new(fields, "list", json_true()) < 0))
                return output_no_memory();
        code = call_daemon(&call, &figures);
        if (code != EXIT_DONE)
                return code;
        if (!trees_add_to_report(report, typed, figures))
                return output_no_memory();
        return number_at(figures, "failures") ? EXIT_FAILED : EXIT_DONE;
}

enum exit_code trees_ask(const struct tree_job *job, json_t **report)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        AUTO_JSON json_t *made = json_pack("{s[]}", "paths");
        enum exit_code code = made ? location_read_mounts(&table) : output_no_memory();

        *report = NULL;
        if (code != EXIT_DONE)
                return code;
        for (int i = 0; i < job->invocation->operand_count; i++)
                code = worse_outcome(code,
                                     ask_one(job, &table, job->invocation->operands[i], made));
        if (json_array_size(json_object_get(made, "paths")) > 0)
                *report = take_pointer(&made);
        return code;
}

static void print_row(const json_t *figures, const struct tree_column *columns)
{
        for (; columns->title; columns++) {
                uint64_t number = number_at(figures, columns->key);
                struct units_text cell =
                        strstr(columns->key, "bytes") ? units_size(number) : units_count(number);

                if (strcmp(columns->key, "percent") == 0)
                        cell = units_percent(percent_cached(figures));
                printf("%*s  ", COLUMN_WIDTH, cell.text);
        }
        output_escaped(stdout,
                       json_object_get(figures, "path") ? text_at(figures, "path") : "total");
        putchar('\n');
}

enum exit_code trees_print(const struct invocation *invocation, const json_t *report,
                           const struct tree_column *columns)
{
        const json_t *paths = json_object_get(report, "paths");

        if (!report)
                return EXIT_DONE;
        if (invocation_option(invocation, "json"))
                return output_json(report);
        for (const struct tree_column *column = columns; column->title; column++)
                printf("%*s  ", COLUMN_WIDTH, column->title);
        puts("PATH");
        for (size_t i = 0; i < json_array_size(paths); i++)
                print_row(json_array_get(paths, i), columns);
        if (json_array_size(paths) > 1)
                print_row(report, columns);
        return EXIT_DONE;
}

enum exit_code trees_run(const struct tree_job *job, const struct tree_column *columns)
{
        AUTO_JSON json_t *report = NULL;
        enum exit_code code = trees_ask(job, &report);

        return worse_outcome(code, trees_print(job->invocation, report, columns));
}

enum exit_code trees_require(const json_t *report, double percent, const char *remedy)
{
        const json_t *paths = json_object_get(report, "paths");
        enum exit_code code = EXIT_DONE;

        for (size_t i = 0; i < json_array_size(paths); i++) {
                const json_t *figures = json_array_get(paths, i);

                if (percent_cached(figures) < percent)
                        code = complain(EXIT_NOT_CACHED, "%s: %s is cached, not %g%%; %s",
                                        text_at(figures, "path"),
                                        units_percent(percent_cached(figures)).text, percent,
                                        remedy);
        }
        return code;
}
