/* A command is one file that defines command_NAME, and one row in COMMANDS. */
#pragma once

#include "base/options.h"

#define COMMANDS(ROW)                                                                              \
        ROW(mount)                                                                                 \
        ROW(unmount)                                                                               \
        ROW(config)                                                                                \
        ROW(reload)                                                                                \
        ROW(upgrade)                                                                               \
        ROW(doctor)                                                                                \
        ROW(stats)                                                                                 \
        ROW(top)                                                                                   \
        ROW(status)                                                                                \
        ROW(preload)                                                                               \
        ROW(preloads)                                                                              \
        ROW(pin)                                                                                   \
        ROW(unpin)                                                                                 \
        ROW(pins)                                                                                  \
        ROW(evict)                                                                                 \
        ROW(refresh)                                                                               \
        ROW(verify)                                                                                \
        ROW(policy)

#define COMMAND_MAX_OPTIONS 32

#define JSON_OPTION                                                                                \
        {                                                                                          \
                .name = "json", .help = "Print JSON, for scripts"                                  \
        }

enum exit_code {
        EXIT_DONE = 0,
        EXIT_FAILED = 1,
        EXIT_USAGE = 2,
        EXIT_NOT_CACHED = 3,
        EXIT_NO_MOUNT = 4,
};

struct invocation {
        const struct command *command;
        char **arguments; /* as typed, after the command's name; ends with NULL */
        int argument_count;
        const char **operands;
        int operand_count;
        const char *values[COMMAND_MAX_OPTIONS]; /* by row; NULL if absent or switched off */
};

struct command {
        const char *name;
        const char *operands; /* for the usage line */
        int min_operands;
        int max_operands;
        const struct option_row *options;
        bool parses_itself; /* Only the arguments are set. */
        /* Instead of options and run(). Each is named "COMMAND WORD"; the last has no name. */
        const struct command *subcommands;
        const char *summary;
        const char *example;
        enum exit_code (*run)(const struct invocation *invocation);
};

#define DECLARE_COMMAND(name) extern const struct command command_##name;
COMMANDS(DECLARE_COMMAND)

/* Parses the arguments, then prints the help or runs the command. */
enum exit_code command_run(const struct command *command, int count, char **arguments);

/* The last value given for one of the command's options; "" for a flag; NULL if there is none. */
const char *invocation_option(const struct invocation *invocation, const char *name);

/* Prints one line on standard error, and returns code. */
enum exit_code complain(enum exit_code code, const char *format, ...) PRINTF_LIKE(2, 3);
