#include <limits.h>

#include "base/json_name.h"
#include "trees.h"

/* Trees that each fit may still have pushed one another out. */
static enum exit_code check_together(const struct invocation *invocation)
{
        AUTO_JSON json_t *report = NULL;
        enum exit_code code = trees_ask(
                &(struct tree_job){.invocation = invocation, .request = "status"}, &report);

        return worse_outcome(
                code,
                trees_require(report, 100, "the trees do not fit together, so preload fewer"));
}

static enum exit_code run(const struct invocation *invocation)
{
        static const struct tree_column columns[] = {
                {"SHARE", "percent"},
                {"FETCHED", "fetched_bytes"},
                {"SIZE", "bytes"},
                {"FILES", "files"},
                {0},
        };
        const struct tree_job job = {.invocation = invocation, .request = "preload"};
        AUTO_JSON json_t *report = NULL;
        enum exit_code code = trees_ask(&job, &report);

        if (code == EXIT_DONE && invocation->operand_count > 1)
                code = check_together(invocation);
        return worse_outcome(code, trees_print(invocation, report, columns));
}

const struct command command_preload = {
        .name = "preload",
        .operands = "PATH...",
        .min_operands = 1,
        .max_operands = INT_MAX,
        .options = (const struct option_row[]){JSON_OPTION, {0}},
        .summary = "Copy trees into the cache, data and metadata",
        .example = "/mnt/data/imagenet/train",
        .run = run,
};
