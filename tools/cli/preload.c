#include <limits.h>

#include "base/json_name.h"
#include "pin_options.h"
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

/* Pinning comes first, so that nothing is fetched in vain, or evicted on the way. */
static enum exit_code pin_if_asked(const struct invocation *invocation)
{
        AUTO_JSON json_t *fields = NULL;
        AUTO_JSON json_t *report = NULL;
        enum exit_code code = pin_options_read(invocation, &fields);

        if (code != EXIT_DONE ||
            !(invocation_option(invocation, "pin") || json_object_size(fields)))
                return code;
        if (!invocation_option(invocation, "pin"))
                return complain(EXIT_USAGE, "preload: --lease and --job describe a pin; add --pin");
        return trees_ask(
                &(struct tree_job){.invocation = invocation, .request = "pin", .fields = fields},
                &report);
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
        enum exit_code code = pin_if_asked(invocation);

        if (code == EXIT_DONE)
                code = trees_ask(&job, &report);
        if (code == EXIT_DONE && invocation->operand_count > 1)
                code = check_together(invocation);
        return worse_outcome(code, trees_print(invocation, report, columns));
}

static const struct option_row options[] = {
        {.name = "pin", .help = "Pin the trees first"}, LEASE_OPTION, JOB_OPTION, JSON_OPTION, {0},
};

const struct command command_preload = {
        .name = "preload",
        .operands = "PATH...",
        .min_operands = 1,
        .max_operands = INT_MAX,
        .options = options,
        .summary = "Copy trees into the cache, data and metadata",
        .example = "/mnt/data/imagenet/train",
        .run = run,
};
