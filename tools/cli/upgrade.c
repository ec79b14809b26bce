#include "base/json_name.h"
#include "handover.h"
#include "output.h"

static enum exit_code run(const struct invocation *invocation)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        AUTO_JSON json_t *outcome = NULL;
        struct location location;
        enum exit_code code = location_read_mounts(&table);

        if (code == EXIT_DONE)
                code = location_find(&table, invocation->operands[0], &location);
        if (code == EXIT_DONE)
                code = handover_run(&location, "upgrade", "the old binary stays", &outcome);
        if (code != EXIT_DONE)
                return code;
        output_escaped(stdout, location.mount->mountpoint);
        printf(" now runs version %s\n", text_at(outcome, "version"));
        return EXIT_DONE;
}

const struct command command_upgrade = {
        .name = "upgrade",
        .operands = "[MOUNTPOINT]",
        .max_operands = 1,
        .options = (const struct option_row[]){{0}},
        .summary = "Switch to the installed binary, with files open",
        .example = "/mnt/data",
        .run = run,
};
