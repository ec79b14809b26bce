#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "command.h"

#define COMMAND_ROW(name) &command_##name,

static const struct command *const commands[] = {COMMANDS(COMMAND_ROW) NULL};

static enum exit_code print_help(void)
{
        puts("Usage: emberfs COMMAND [arguments]\n\n"
             "Serves a shared folder from local disk after the first read.\n\nCommands:");
        for (const struct command *const *command = commands; *command; command++)
                printf("  %-9s %s\n", (*command)->name, (*command)->summary);
        printf("\nExample:\n  emberfs mount %s\n\n"
               "See emberfs COMMAND --help, and emberfs --version.\n"
               "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 not fully cached, 4 no mount or "
               "daemon.\n",
               command_mount.example);
        return EXIT_DONE;
}

static enum exit_code dispatch(const char *name, int count, char **arguments)
{
        struct suggestion suggestion = {.typed = name};

        for (const struct command *const *command = commands; *command; command++) {
                if (strcmp((*command)->name, name) == 0)
                        return command_run(*command, count, arguments);
                suggestion_offer(&suggestion, (*command)->name);
        }
        if (strcmp(name, "umount") == 0)
                return command_run(&command_unmount, count, arguments);
        if (suggestion.nearest)
                return complain(EXIT_USAGE, "unknown command '%s'; did you mean %s?", name,
                                suggestion.nearest);
        return complain(EXIT_USAGE, "unknown command '%s'; see emberfs --help", name);
}

static enum exit_code run(int count, char **arguments)
{
        if (count < 2)
                return complain(EXIT_USAGE, "no command given; see emberfs --help");
        if (strcmp(arguments[1], "--version") == 0) {
                puts("emberfs " EMBERFS_VERSION);
                return EXIT_DONE;
        }
        if (strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0 ||
            strcmp(arguments[1], "help") == 0)
                return count > 2 ? dispatch(arguments[2], 1, (char *[]){"--help", NULL})
                                 : print_help();
        return dispatch(arguments[1], count - 2, arguments + 2);
}

int main(int count, char **arguments)
{
        enum exit_code code;

        /* So that the lines of several processes on one terminal do not mix. */
        setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
        code = run(count, arguments);
        if (fflush(stdout) != 0 || ferror(stdout))
                code = complain(EXIT_FAILED, "cannot write the output: %s; send it elsewhere",
                                error_text(errno));
        return (int)code;
}
