#include "base/json_name.h"
#include "configured.h"
#include "handover.h"
#include "output.h"

static enum exit_code run(const struct invocation *invocation)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        AUTO_JSON json_t *outcome = NULL;
        struct location location;
        enum exit_code code = location_read_mounts(&table);

        if (code == EXIT_DONE)
                code = configured_find(&table, invocation, &location);
        if (code == EXIT_DONE)
                code = handover_run(&location, "reload", "the running settings stay", &outcome);
        if (code != EXIT_DONE)
                return code;
        output_escaped(stdout, location.mount->mountpoint);
        printf(" now runs version %s with ", text_at(outcome, "version"));
        output_name(json_object_get(outcome, "config"));
        putchar('\n');
        return EXIT_DONE;
}

static const struct option_row options[] = {CONFIG_OPTION, {0}};

const struct command command_reload = {
        .name = "reload",
        .operands = "[MOUNTPOINT]",
        .max_operands = 1,
        .options = options,
        .summary = "Apply the configuration and the installed binary, with files open",
        .example = "/mnt/data",
        .run = run,
};
