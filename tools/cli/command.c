#include "command.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "output.h"

enum exit_code complain(enum exit_code code, const char *format, ...)
{
        char text[3 * PATH_BYTES];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        output_progress_clear();
        fflush(stdout);
        fputs(log_prefix(code == EXIT_DONE ? LOG_NOTICE : LOG_ERR), stderr);
        output_escaped(stderr, text);
        fputc('\n', stderr);
        return code;
}

const char *invocation_option(const struct invocation *invocation, const char *name)
{
        const struct option_row *rows = invocation->command->options;
        const struct option_row *row = options_find(rows, name, NULL);

        return row ? invocation->values[row - rows] : NULL;
}

static bool asks_for_help(int count, char **arguments)
{
        for (int i = 0; i < count && strcmp(arguments[i], "--") != 0; i++)
                if (strcmp(arguments[i], "--help") == 0 || strcmp(arguments[i], "-h") == 0)
                        return true;
        return false;
}

static enum exit_code print_help(const struct command *command)
{
        printf("Usage: emberfs %s %s [options]\n\n%s.\n\n%s:\n", command->name, command->operands,
               command->summary, command->subcommands ? "Commands" : "Options");
        for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
                printf("  %-15s %s\n", sub->name, sub->summary);
        if (command->options)
                options_print_help(command->options, stdout);
        printf("\nExample:\n  emberfs %s %s\n", command->name, command->example);
        return EXIT_DONE;
}

static enum exit_code parse(struct invocation *invocation)
{
        const struct command *command = invocation->command;
        struct option_reader reader = {.rows = command->options,
                                       .arguments = invocation->arguments,
                                       .count = invocation->argument_count};
        const struct option_row *row;
        struct failure failure;
        const char *value;
        int result;

        while ((result = options_next(&reader, &row, &value, &failure)) > 0) {
                bool on = true;

                if (!row) {
                        if (!*value)
                                return complain(EXIT_USAGE, "an argument is empty; give %s",
                                                command->operands);
                        invocation->operands[invocation->operand_count++] = value;
                        continue;
                }
                if (!row->placeholder && options_parse_flag(value, &on, &failure) < 0)
                        return complain(EXIT_USAGE, "--%s '%s': %s", row->name, value,
                                        failure.text);
                assert(row - command->options < COMMAND_MAX_OPTIONS);
                invocation->values[row - command->options] = row->placeholder ? value
                                                             : on             ? ""
                                                                              : NULL;
        }
        if (result < 0)
                return complain(EXIT_USAGE, "%s", failure.text);
        if (invocation->operand_count < command->min_operands ||
            invocation->operand_count > command->max_operands)
                return complain(EXIT_USAGE, "too %s arguments; write emberfs %s %s",
                                invocation->operand_count < command->min_operands ? "few" : "many",
                                command->name, command->operands);
        return EXIT_DONE;
}

static const struct command *find_subcommand(const struct command *command, const char *word)
{
        for (const struct command *sub = command->subcommands; sub && sub->name; sub++)
                if (strcmp(sub->name + strlen(command->name) + 1, word) == 0)
                        return sub;
        return NULL;
}

enum exit_code command_run(const struct command *command, int count, char **arguments)
{
        const struct command *subcommand = count ? find_subcommand(command, arguments[0]) : NULL;

        if (subcommand) {
                command = subcommand;
                arguments++;
                count--;
        }
        AUTO_FREE const char **operands = calloc((size_t)count + 1, sizeof(*operands));
        struct invocation invocation = {.command = command,
                                        .arguments = arguments,
                                        .argument_count = count,
                                        .operands = operands};
        enum exit_code code;

        if (asks_for_help(count, arguments))
                return print_help(command);
        if (command->subcommands)
                return complain(EXIT_USAGE, "%s command; write emberfs %s %s",
                                count ? "unknown" : "incomplete", command->name, command->operands);
        if (!operands)
                return output_no_memory();
        code = command->parses_itself ? EXIT_DONE : parse(&invocation);
        return code == EXIT_DONE ? command->run(&invocation) : code;
}
