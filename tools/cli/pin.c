#include <limits.h>

#include "base/json_name.h"
#include "pin_options.h"
#include "trees.h"

static enum exit_code run(const struct invocation *invocation)
{
        static const struct tree_column columns[] = {
                {"CACHED", "cached_bytes"}, {"SIZE", "bytes"}, {"FILES", "files"}, {0}};
        AUTO_JSON json_t *fields = NULL;
        enum exit_code code = pin_options_read(invocation, &fields);

        if (code != EXIT_DONE)
                return code;
        return trees_run(
                &(struct tree_job){.invocation = invocation, .request = "pin", .fields = fields},
                columns);
}

const struct command command_pin = {
        .name = "pin",
        .operands = "PATH...",
        .min_operands = 1,
        .max_operands = INT_MAX,
        .options = (const struct option_row[]){LEASE_OPTION, JOB_OPTION, JSON_OPTION, {0}},
        .summary = "Protect trees from eviction; preload --pin also fetches them",
        .example = "/mnt/data/imagenet --lease 48h --job 4711",
        .run = run,
};
