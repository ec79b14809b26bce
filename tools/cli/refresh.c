#include <limits.h>

#include "trees.h"

static enum exit_code run(const struct invocation *invocation)
{
        static const struct tree_column columns[] = {
                {"CHANGED", "changed_files"}, {"FILES", "files"}, {0}};

        return trees_run(&(struct tree_job){.invocation = invocation, .request = "refresh"},
                         columns);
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
