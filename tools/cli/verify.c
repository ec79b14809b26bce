#include <limits.h>

#include "location.h"
#include "trees.h"

static enum exit_code verify(const struct invocation *invocation)
{
        static const struct tree_column columns[] = {
                {"SOUND", "cached_bytes"}, {"FILES", "files"}, {"DAMAGED", "damaged_files"}, {0}};

        return trees_run(&(struct tree_job){.invocation = invocation, .request = "verify"},
                         columns);
}

static enum exit_code verify_default_mount(struct invocation invocation)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        struct location location;
        enum exit_code code = location_read_mounts(&table);

        if (code == EXIT_DONE)
                code = location_find(&table, NULL, &location);
        if (code != EXIT_DONE)
                return code;

        const char *mountpoint = location.mount->mountpoint;

        invocation.operands = &mountpoint;
        invocation.operand_count = 1;
        return verify(&invocation);
}

static enum exit_code run(const struct invocation *invocation)
{
        return invocation->operand_count ? verify(invocation) : verify_default_mount(*invocation);
}

const struct command command_verify = {
        .name = "verify",
        .operands = "[PATH...]",
        .max_operands = INT_MAX,
        .options = (const struct option_row[]){JSON_OPTION, {0}},
        .summary = "Check cached data against its checksums, and drop what is damaged",
        .example = "/mnt/data/imagenet",
        .run = run,
};
