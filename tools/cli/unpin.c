#include <limits.h>

#include "base/json_name.h"
#include "base/units.h"
#include "call.h"
#include "output.h"
#include "pin_options.h"
#include "trees.h"

/* A NULL path is the whole mount. */
static enum exit_code unpin(const struct mount_table *table, const char *typed, json_t *fields,
                            uint64_t *count)
{
        struct location location;
        AUTO_JSON json_t *result = NULL;
        enum exit_code code = location_find(table, typed, &location);

        if (code != EXIT_DONE)
                return code;
        if (json_object_set_new(fields, "path", json_name(typed ? location.path : "/")) < 0)
                return output_no_memory();
        code = call_daemon(&(struct call){.location = &location,
                                          .subject = typed ? typed : location.mount->mountpoint,
                                          .request = "unpin",
                                          .fields = fields,
                                          .repeatable = true},
                           &result);
        *count += number_at(result, "unpinned");
        return code;
}

static enum exit_code run(const struct invocation *invocation)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        AUTO_JSON json_t *fields = NULL;
        uint64_t count = 0;

        if (invocation->operand_count == 0 && !invocation_option(invocation, "job"))
                return complain(EXIT_USAGE, "unpin: nothing is named; give a PATH or --job ID");

        enum exit_code code = pin_options_read(invocation, &fields);
        if (code == EXIT_DONE)
                code = location_read_mounts(&table);
        if (code != EXIT_DONE)
                return code;
        if (invocation->operand_count == 0)
                code = unpin(&table, NULL, fields, &count);
        for (int i = 0; i < invocation->operand_count; i++)
                code = worse_outcome(code, unpin(&table, invocation->operands[i], fields, &count));
        if (code != EXIT_DONE && count == 0)
                return code;
        if (invocation_option(invocation, "json")) {
                AUTO_JSON json_t *report = json_pack("{sI}", "unpinned", (json_int_t)count);

                return worse_outcome(code, output_json(report));
        }
        printf("%s %s removed\n", units_count(count).text, count == 1 ? "pin" : "pins");
        return code;
}

const struct command command_unpin = {
        .name = "unpin",
        .operands = "[PATH...]",
        .max_operands = INT_MAX,
        .options = (const struct option_row[]){JOB_OPTION, JSON_OPTION, {0}},
        .summary = "Remove the pins at or beneath each path, or those of a job",
        .example = "--job 4711",
        .run = run,
};
