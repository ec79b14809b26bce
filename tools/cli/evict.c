#include <limits.h>

#include "trees.h"

static enum exit_code run(const struct invocation *invocation)
{
        static const struct tree_column columns[] = {
                {"EVICTED", "evicted_bytes"}, {"FILES", "files"}, {0}};

        return trees_run(&(struct tree_job){.invocation = invocation, .request = "evict"}, columns);
}

const struct command command_evict = {
        .name = "evict",
        .operands = "PATH...",
        .min_operands = 1,
        .max_operands = INT_MAX,
        .options = (const struct option_row[]){JSON_OPTION, {0}},
        .summary = "Drop what is cached of trees, and free their space",
        .example = "/mnt/data/imagenet/old",
        .run = run,
};
