#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/json_name.h"
#include "base/protocol.h"
#include "base/units.h"
#include "call.h"
#include "output.h"
#include "progress.h"
#include "trees.h"

static bool is_in_state(const json_t *row, const char *state)
{
        return strcmp(text_at(row, "state"), state) == 0;
}

static void add_row(void *rows, const char *kind, json_t *body)
{
        if (strcmp(kind, "preload") == 0)
                json_array_append(rows, body);
}

/* Gives the row the path that this process sees. */
static bool show_path(const struct location *location, json_t *row)
{
        char path[PATH_BYTES], shown[SHOWN_PATH_BYTES];

        if (json_name_read(json_object_get(row, "path"), path, sizeof(path)) < 0)
                return false;
        location_show(location, path, shown);
        return json_object_set_new(row, "path", json_name(shown)) == 0;
}

static enum exit_code list(const struct invocation *invocation, struct call *call)
{
        AUTO_JSON json_t *report = json_pack("{s[]}", "preloads");
        AUTO_JSON json_t *result = NULL;
        json_t *rows = json_object_get(report, "preloads"), *row;
        size_t index;

        call->heard = add_row;
        call->context = rows;

        enum exit_code code = call_daemon(call, &result);
        if (code != EXIT_DONE)
                return code;
        if (json_array_size(rows) < number_at(result, "count"))
                return output_no_memory();
        json_array_foreach (rows, index, row)
                if (!show_path(call->location, row))
                        return output_no_memory();
        if (invocation_option(invocation, "json"))
                return output_json(report);
        printf("%-13s  %-9s  %10s  %11s  %11s  PATH\n", "ID", "STATE", "UID", "CACHED", "SIZE");
        json_array_foreach (rows, index, row) {
                printf("%-13" PRIu64 "  %-9s  %10" PRIu64 "  %11s  %11s  ", number_at(row, "id"),
                       text_at(row, "state"), number_at(row, "uid"),
                       units_size(number_at(row, "cached_bytes")).text,
                       units_size(number_at(row, "bytes")).text);
                output_name(json_object_get(row, "path"));
                putchar('\n');
        }
        return EXIT_DONE;
}

/* Ends as the preload would have, had it not been detached. */
static enum exit_code conclude(const struct invocation *invocation, const struct call *call,
                               json_t *row)
{
        const json_t *failed = json_object_get(row, "failed");
        AUTO_JSON json_t *report = json_pack("{s[o]}", "paths", json_incref(row));
        enum exit_code code = is_in_state(row, "done")      ? EXIT_DONE
                              : is_in_state(row, "no-room") ? EXIT_NOT_CACHED
                                                            : EXIT_FAILED;

        if (!report || !show_path(call->location, row))
                return output_no_memory();
        for (size_t i = 0; i < json_array_size(failed); i++)
                trees_name_failure(call->location, json_array_get(failed, i));
        if (number_at(row, "failures") > json_array_size(failed))
                complain(code, "%" PRIu64 " more failed; preload without --detach names them all",
                         number_at(row, "failures") - json_array_size(failed));
        if (json_object_get(row, "message"))
                complain(code, "%s: %s", text_at(row, "path"), text_at(row, "message"));
        return worse_outcome(code,
                             invocation_option(invocation, "json")
                                     ? output_json(row)
                                     : trees_print(invocation, report, trees_preload_columns));
}

static enum exit_code await(const struct invocation *invocation, struct call *call)
{
        struct progress progress = {.no_lines = invocation_option(invocation, "json")};
        bool cancel = invocation_option(invocation, "cancel");

        for (;; clock_sleep(PROTOCOL_PROGRESS_MILLISECONDS * MILLISECOND_NS)) {
                AUTO_JSON json_t *row = NULL;
                enum exit_code code = call_daemon(call, &row);

                if (code != EXIT_DONE)
                        return code;
                if (cancel)
                        return invocation_option(invocation, "json") ? output_json(row) : EXIT_DONE;
                if (!is_in_state(row, "running"))
                        return conclude(invocation, call, row);
                progress_show(&progress, row);
        }
}

static enum exit_code run(const struct invocation *invocation)
{
        const char *wait = invocation_option(invocation, "wait");
        const char *cancel = invocation_option(invocation, "cancel"), *typed = wait ? wait : cancel;
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        AUTO_JSON json_t *fields = NULL;
        struct location location;
        struct call call = {.location = &location, .request = "preloads", .repeatable = true};
        char *end = NULL;
        json_int_t id = typed ? strtoll(typed, &end, 10) : 0;

        if (wait && cancel)
                return complain(EXIT_USAGE,
                                "preloads: --wait and --cancel exclude each other; give one");
        if (typed && (*end || id <= 0))
                return complain(EXIT_USAGE,
                                "preloads: '%s' is not an id; emberfs preloads lists them", typed);

        enum exit_code code = location_read_mounts(&table);
        if (code == EXIT_DONE)
                code = location_find(&table,
                                     invocation->operand_count ? invocation->operands[0] : NULL,
                                     &location);
        if (code != EXIT_DONE)
                return code;
        call.subject = location.mount->mountpoint;
        if (!typed)
                return list(invocation, &call);
        call.fields = fields = json_pack("{sIsb}", "id", id, "cancel", cancel != NULL);
        return fields ? await(invocation, &call) : output_no_memory();
}

static const struct option_row options[] = {
        {.name = "wait",
         .placeholder = "ID",
         .help = "Wait for a detached preload, and exit as it does"},
        {.name = "cancel", .placeholder = "ID", .help = "Stop a preload; what it has copied stays"},
        JSON_OPTION,
        {0},
};

const struct command command_preloads = {
        .name = "preloads",
        .operands = "[MOUNTPOINT]",
        .max_operands = 1,
        .options = options,
        .summary = "List your preloads, wait for one or cancel it",
        .example = "/mnt/data --wait 1767225600000",
        .run = run,
};
