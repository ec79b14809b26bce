/* All paths of one mount go in one request, since they must fit together. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json_name.h"
#include "base/protocol.h"
#include "base/units.h"
#include "call.h"
#include "name_list.h"
#include "output.h"
#include "pin_options.h"
#include "progress.h"
#include "trees.h"

struct session {
        const struct invocation *invocation;
        struct mount_table table;
        json_t *fields;
        json_t *report;
        struct name_list list;
        struct progress progress;
        enum exit_code named; /* A file that failed outweighs a lack of room. */
};

static bool parse_shard(const char *text, unsigned long *index, unsigned long *count)
{
        char *end;

        *index = strtoul(text, &end, 10);
        if (!isdigit((unsigned char)text[0]) || end[0] != '/' || !isdigit((unsigned char)end[1]))
                return false;
        *count = strtoul(end + 1, &end, 10);
        return !*end && *index < *count && *count <= PROTOCOL_MAX_SHARDS;
}

static bool parse_rate(const char *text, uint64_t *rate_bytes)
{
        size_t length = strlen(text);
        AUTO_FREE char *size = strndup(
                text, length > 2 && strcasecmp(text + length - 2, "/s") == 0 ? length - 2 : length);

        return size && units_parse_size(size, rate_bytes) == 0 && *rate_bytes > 0 &&
               *rate_bytes <= INT64_MAX;
}

static enum exit_code read_options(const struct invocation *invocation, json_t **fields)
{
        const char *shard = invocation_option(invocation, "shard");
        const char *rate = invocation_option(invocation, "rate");
        bool pin = invocation_option(invocation, "pin");
        bool is_list = invocation_option(invocation, "from-file");
        enum exit_code code = pin_options_read(invocation, fields);
        unsigned long index = 0, count = 0;
        uint64_t rate_bytes = 0;

        if (code != EXIT_DONE)
                return code;
        if (!pin && json_object_size(*fields))
                return complain(EXIT_USAGE, "preload: --lease and --job describe a pin; add --pin");
        if (!is_list && invocation->operand_count == 0)
                return complain(
                        EXIT_USAGE,
                        "preload: expected PATH... or --from-file; see emberfs preload --help");
        if (is_list && invocation->operand_count > 1)
                return complain(EXIT_USAGE, "preload: with --from-file, PATH is the folder of the "
                                            "list's relative names; give at most one");
        if (shard && !parse_shard(shard, &index, &count))
                return complain(
                        EXIT_USAGE,
                        "--shard '%s': not I/N with I from 0 to N-1, and N at most %d; give "
                        "one like 0/4",
                        shard, PROTOCOL_MAX_SHARDS);
        if (rate && !parse_rate(rate, &rate_bytes))
                return complain(EXIT_USAGE, "--rate '%s': not a size above 0; give one like 200M",
                                rate);
        if (json_object_update_new(*fields,
                                   json_pack("{sbsbsbsbsIsIsI}", "pin", pin, "is_list", is_list,
                                             "partial", !!invocation_option(invocation, "partial"),
                                             "detach", !!invocation_option(invocation, "detach"),
                                             "shard_index", (json_int_t)index, "shard_count",
                                             (json_int_t)count, "rate_bytes",
                                             (json_int_t)rate_bytes)) < 0)
                return output_no_memory();
        return EXIT_DONE;
}

static void heard(void *context, const char *kind, json_t *body)
{
        struct session *session = context;

        if (strcmp(kind, "progress") == 0) {
                progress_show(&session->progress, body);
        } else if (strcmp(kind, "failure") == 0) {
                trees_name_failure(&session->list.location, body);
                session->named = EXIT_FAILED;
        }
}

static enum exit_code ask(struct session *session, const char *subject)
{
        const struct name_list *list = &session->list;
        const struct call call = {.location = &list->location,
                                  .subject = subject,
                                  .request = "preload",
                                  .fields = session->fields,
                                  .payload = list->names,
                                  .payload_bytes = list->bytes,
                                  .repeatable = true,
                                  .heard = heard,
                                  .context = session};
        AUTO_JSON json_t *figures = NULL;

        if (json_object_update_new(session->fields,
                                   json_pack("{sosI}", "path", json_name(list->location.path),
                                             "names_bytes", (json_int_t)list->bytes)) < 0)
                return output_no_memory();

        enum exit_code code = call_daemon(&call, &figures);
        if (code != EXIT_DONE)
                return worse_outcome(code, session->named);
        if (json_object_get(figures, "id")) {
                if (invocation_option(session->invocation, "json"))
                        return output_json(figures);
                printf("%" PRIu64 "\n", number_at(figures, "id"));
                return EXIT_DONE;
        }

        bool failed = number_at(figures, "failures") > 0;
        if ((!failed || number_at(figures, "files") > 0) &&
            !trees_add_to_report(session->report, subject, figures))
                return output_no_memory();
        return failed ? EXIT_FAILED : EXIT_DONE;
}

/* Takes the operands that lie in the same mount as the first that is left. */
static enum exit_code ask_mount(struct session *session, const char **typed, int count)
{
        struct name_list *list = &session->list;
        enum exit_code code = EXIT_DONE;
        char subject[SHOWN_PATH_BYTES];
        const char *first = NULL;

        list->count = list->bytes = 0;
        for (int i = 0; i < count; i++) {
                struct location location;

                if (!typed[i])
                        continue;

                enum exit_code found = location_find(&session->table, typed[i], &location);
                if (found == EXIT_DONE && !first) {
                        first = typed[i];
                        list->location = location;
                }
                if (found == EXIT_DONE && location.mount->device != list->location.mount->device)
                        continue;
                typed[i] = NULL;
                code = worse_outcome(code, found == EXIT_DONE ? name_list_add(list, location.path)
                                                              : found);
        }
        if (list->count == 0)
                return code;
        snprintf(subject, sizeof(subject), "%s and %zu more", first, list->count - 1);
        return worse_outcome(code, ask(session, list->count > 1 ? subject : first));
}

static enum exit_code ask_all(struct session *session)
{
        const struct invocation *invocation = session->invocation;
        const char *file = invocation_option(invocation, "from-file");
        int count = invocation->operand_count;
        enum exit_code code = EXIT_DONE;

        if (file) {
                code = name_list_read(&session->list, &session->table, file,
                                      count ? invocation->operands[0] : NULL);
                /* The command that was to make it may have failed. */
                if (code == EXIT_DONE && session->list.count == 0)
                        return complain(EXIT_FAILED,
                                        "--from-file %s: it names no file; check what made it",
                                        file);
                return code == EXIT_DONE ? ask(session, file) : code;
        }

        AUTO_FREE const char **typed = calloc((size_t)count, sizeof(*typed));
        if (!typed)
                return output_no_memory();
        for (int i = 0; i < count; i++)
                typed[i] = invocation->operands[i];
        for (int i = 0; i < count; i++)
                if (typed[i])
                        code = worse_outcome(code, ask_mount(session, typed + i, count - i));
        return code;
}

static void session_clear(struct session *session)
{
        mount_table_clear(&session->table);
        json_decref(session->fields);
        json_decref(session->report);
        free(session->list.names);
}

static enum exit_code run(const struct invocation *invocation)
{
        __attribute__((cleanup(session_clear))) struct session session = {
                .invocation = invocation,
                .report = json_pack("{s[]}", "paths"),
                .progress.no_lines = invocation_option(invocation, "json")};
        enum exit_code code =
                session.report ? read_options(invocation, &session.fields) : output_no_memory();

        if (code == EXIT_DONE)
                code = location_read_mounts(&session.table);
        if (code == EXIT_DONE)
                code = ask_all(&session);
        if (json_array_size(json_object_get(session.report, "paths")) == 0)
                return code;
        return worse_outcome(code, trees_print(invocation, session.report, trees_preload_columns));
}

static const struct option_row options[] = {
        {.name = "from-file",
         .placeholder = "LIST",
         .help = "Only the paths in this file, or - for standard input"},
        {.name = "shard", .placeholder = "I/N", .help = "Only part I of N, counted from 0"},
        {.name = "pin", .help = "Also pin what is preloaded"},
        LEASE_OPTION,
        JOB_OPTION,
        {.name = "rate", .placeholder = "SIZE", .help = "Fetch at most this much a second"},
        {.name = "partial", .help = "If not all fits, copy the files that do"},
        {.name = "detach", .help = "Print an id for emberfs preloads, and return at once"},
        JSON_OPTION,
        {0},
};

const struct command command_preload = {
        .name = "preload",
        .operands = "PATH...",
        .max_operands = INT_MAX,
        .options = options,
        .summary = "Copy trees into the cache, data and metadata",
        .example = "/mnt/data/imagenet/train",
        .run = run,
};
