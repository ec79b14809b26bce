#include <limits.h>

#include "base/json_name.h"
#include "trees.h"

static enum exit_code run(const struct invocation *invocation)
{
        static const struct tree_column columns[] = {
                {"CHANGED", "changed_files"}, {"FILES", "files"}, {0}};
        AUTO_JSON json_t *report = NULL;
        enum exit_code code = trees_ask(
                &(struct tree_job){.invocation = invocation, .request = "refresh"}, &report);

        return worse_outcome(code, trees_print(invocation, report, columns));
}

const struct command command_refresh = {
        .name = "refresh",
        .operands = "PATH...",
        .min_operands = 1,
        .max_operands = INT_MAX,
        .options = (const struct option_row[]){JSON_OPTION, {0}},
        .summary = "Check trees against the source now, whatever --revalidate says",
        .example = "/mnt/data/imagenet/labels",
        .run = run,
};
