/* Long options, read and explained from one table. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/failure.h"

/* A table ends with a row that has no name. */
struct option_row {
        const char *name;        /* without the leading dashes */
        const char *placeholder; /* NULL for a flag, which also takes "=yes" and "=no" */
        const char *help;
        const void *detail; /* the table's owner's */
};

/* Letter case does not matter, and "_" is "-". The failure names the nearest option. */
const struct option_row *options_find(const struct option_row *rows, const char *name,
                                      struct failure *failure);
/* A flag's value may be NULL. */
int options_parse_flag(const char *value, bool *on, struct failure *failure);
void options_print_help(const struct option_row *rows, FILE *out);

/* Set the first three, and zero the rest. */
struct option_reader {
        const struct option_row *rows;
        char **arguments;
        int count;
        int position;
        bool only_operands;
};

/* Returns 1 with the next option, or with a NULL row and an operand; 0 at the end. Options and
 * operands may mix until "--". */
int options_next(struct option_reader *reader, const struct option_row **row, const char **value,
                 struct failure *failure);

/* Finds what a misspelt word meant. Set typed, zero the rest, and offer each known word. */
struct suggestion {
        const char *typed;
        const char *nearest; /* NULL while none is near */
        size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *word);
