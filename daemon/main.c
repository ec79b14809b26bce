/* emberfsd: the keeper when a person starts it, and a worker when a keeper does. */
#include <stdlib.h>
#include <string.h>

#include "base/config.h"
#include "base/log.h"
#include "contract.h"
#include "keeper/keeper.h"
#include "keeper/worker.h"
#include "policy/rules.h"

#define EXIT_USAGE 2

static bool has_option(char **arguments, const char *option)
{
        for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
                if (strcmp(*arguments, option) == 0)
                        return true;
        return false;
}

static void print_help(void)
{
        printf("Usage: emberfsd SOURCE MOUNTPOINT [options]\n"
               "       emberfsd --config FILE [options]\n\n"
               "Shows SOURCE at MOUNTPOINT, and keeps what is read on a local disk.\n"
               "This is the daemon that 'emberfs mount' starts.\n\n");
        settings_print_help(stdout);
        printf("\nExample:\n  emberfsd /shared/datasets /mnt/datasets --cache /nvme/emberfs\n");
}

static int complete(struct settings *settings, char **command_line, struct failure *failure)
{
        static struct settings_origin origin;
        int result = config_merge(command_line, rule_text_append, settings, failure);

        if (result < 0)
                return result;
        if (settings->config[0]) {
                origin.command_line = command_line;
                origin.asked = *settings;
                settings->origin = &origin;
        }
        return config_find_disks(settings, failure);
}

int main(int count, char **arguments)
{
        static struct settings settings;
        struct failure failure;

        if (count > 2 && strcmp(arguments[1], CONTRACT_WORKER_OPTION) == 0)
                return worker_main(arguments);
        if (has_option(arguments, "--help") || has_option(arguments, "-h")) {
                print_help();
                return EXIT_SUCCESS;
        }
        if (has_option(arguments, "--version")) {
                printf("emberfsd " EMBERFS_VERSION "\n");
                return EXIT_SUCCESS;
        }
        settings_init(&settings);
        if (settings_parse(&settings, count - 1, arguments + 1, &failure) < 0) {
                log_error("%s", failure.text);
                return EXIT_USAGE;
        }
        if (complete(&settings, arguments + 1, &failure) < 0) {
                log_error("%s", failure.text);
                return EXIT_FAILURE;
        }
        return keeper_main(&settings);
}
