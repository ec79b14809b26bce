#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "base/settings.h"
#include "command.h"
#include "output.h"

static enum exit_code become_daemon(const struct invocation *invocation)
{
        /* Installed, and in a build tree. Never from PATH: the two must be of one version. */
        static const char *const places[] = {"emberfsd", "../daemon/emberfsd"};
        size_t count = (size_t)invocation->argument_count;
        AUTO_FREE char **arguments = calloc(count + 2, sizeof(*arguments));
        char folder[PATH_BYTES] = {0}, program[2 * PATH_BYTES];
        int error = ENOENT;

        if (!arguments)
                return output_no_memory();
        if (readlink("/proc/self/exe", folder, sizeof(folder) - 1) < 0)
                return complain(EXIT_FAILED, "cannot find this program: %s; mount /proc",
                                error_text(errno));
        path_parent(folder, folder);
        arguments[0] = program;
        memcpy(arguments + 1, invocation->arguments, count * sizeof(*arguments));
        for (size_t i = 0; i < ARRAY_LENGTH(places) && error == ENOENT; i++) {
                snprintf(program, sizeof(program), "%s/%s", folder, places[i]);
                execv(program, arguments);
                error = errno;
        }
        return complain(EXIT_FAILED, "cannot start %s/emberfsd: %s; install emberfs again", folder,
                        error_text(error));
}

static enum exit_code run(const struct invocation *invocation)
{
        struct settings settings;
        struct failure failure;

        settings_init(&settings);
        if (settings_parse(&settings, invocation->argument_count, invocation->arguments, &failure) <
            0)
                return complain(EXIT_USAGE, "%s", failure.text);
        return become_daemon(invocation);
}

const struct command command_mount = {
        .name = "mount",
        .operands = "SOURCE MOUNTPOINT",
        .options = settings_options,
        .parses_itself = true,
        .summary = "Show SOURCE at MOUNTPOINT, cached on local disk",
        .example = "/shared/datasets /mnt/data --cache /nvme/emberfs --size 500G",
        .run = run,
};
