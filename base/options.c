#include "base/options.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/units.h"

#define WORD_BYTES 64

static bool same_letter(char typed, char known)
{
        return (typed == '_' ? '-' : tolower((unsigned char)typed)) == known;
}

/* Edits, of which a swap of neighbours is one. */
static size_t edit_distance(const char *typed, const char *known)
{
        size_t rows = strlen(typed), columns = strlen(known);
        unsigned char cost[WORD_BYTES][WORD_BYTES] = {0};

        if (rows >= WORD_BYTES || columns >= WORD_BYTES)
                return WORD_BYTES;
        for (size_t i = 0; i <= rows; i++) {
                for (size_t j = 0; j <= columns; j++) {
                        int best = (int)(i + j);

                        if (i > 0 && j > 0) {
                                best = cost[i - 1][j - 1] +
                                       !same_letter(typed[i - 1], known[j - 1]);
                                best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
                        }
                        if (i > 1 && j > 1 && same_letter(typed[i - 1], known[j - 2]) &&
                            same_letter(typed[i - 2], known[j - 1]))
                                best = MIN(best, cost[i - 2][j - 2] + 1);
                        cost[i][j] = (unsigned char)best;
                }
        }
        return cost[rows][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
        const char *typed = suggestion->typed;
        size_t distance = edit_distance(typed, word);
        bool near = distance <= (strlen(word) + 1) / 3 || strstr(typed, word) ||
                    (strlen(typed) >= 3 && strstr(word, typed));

        if (near && (!suggestion->nearest || distance < suggestion->distance)) {
                suggestion->nearest = word;
                suggestion->distance = distance;
        }
}

const struct option_row *options_find(const struct option_row *rows, const char *name,
                                      struct failure *failure)
{
        struct suggestion suggestion = {.typed = name};

        for (const struct option_row *row = rows; row->name; row++) {
                suggestion_offer(&suggestion, row->name);
                if (suggestion.nearest && suggestion.distance == 0)
                        return row;
        }
        if (suggestion.nearest)
                failure_set(failure, -EINVAL, "unknown option --%.64s; did you mean --%s?", name,
                            suggestion.nearest);
        else
                failure_set(failure, -EINVAL, "unknown option --%.64s; see --help", name);
        return NULL;
}

int options_parse_flag(const char *value, bool *on, struct failure *failure)
{
        if (units_parse_switch(value ? value : "yes", on) < 0)
                return failure_set(failure, -EINVAL, "a flag takes only yes or no");
        return 0;
}

void options_print_help(const struct option_row *rows, FILE *out)
{
        int width = 0;

        for (const struct option_row *row = rows; row->name; row++)
                width = MAX(width, (int)(strlen(row->name) +
                                         (row->placeholder ? strlen(row->placeholder) : 0)));
        for (const struct option_row *row = rows; row->name; row++)
                fprintf(out, "  --%s %-*s  %s\n", row->name, width - (int)strlen(row->name),
                        row->placeholder ? row->placeholder : "", row->help);
}

static int read_option(struct option_reader *reader, const char *argument,
                       const struct option_row **row, const char **value, struct failure *failure)
{
        char name[WORD_BYTES + 1];
        const char *equals = strchr(argument, '=');

        if (argument[1] != '-')
                return failure_set(
                        failure, -EINVAL,
                        "unknown option %.64s; options start with two dashes, see --help",
                        argument);
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(argument + 2, "="), argument + 2);
        *row = options_find(reader->rows, name, failure);
        if (!*row)
                return -EINVAL;
        *value = equals ? equals + 1 : NULL;
        if (equals || !(*row)->placeholder)
                return 1;
        if (reader->position == reader->count ||
            strncmp(reader->arguments[reader->position], "--", 2) == 0)
                return failure_set(failure, -EINVAL, "--%s needs a value; write --%s %s",
                                   (*row)->name, (*row)->name, (*row)->placeholder);
        *value = reader->arguments[reader->position++];
        return 1;
}

int options_next(struct option_reader *reader, const struct option_row **row, const char **value,
                 struct failure *failure)
{
        while (reader->position < reader->count) {
                const char *argument = reader->arguments[reader->position++];

                if (reader->only_operands || argument[0] != '-' || argument[1] == '\0') {
                        *row = NULL;
                        *value = argument;
                        return 1;
                }
                if (strcmp(argument, "--") != 0)
                        return read_option(reader, argument, row, value, failure);
                reader->only_operands = true;
        }
        return 0;
}
