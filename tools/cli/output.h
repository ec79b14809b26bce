/* Printing for people and for scripts. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "command.h"

/* Writes control characters and invalid UTF-8 as \xNN, so a name cannot steer the terminal. */
void output_escaped(FILE *out, const char *text);
/* The same for a value made by json_name(), on standard output. */
void output_name(const json_t *name);
/* Takes NULL as memory having run out. */
enum exit_code output_json(const json_t *value);
enum exit_code output_no_memory(void);

/* One line on standard error that is rewritten in place; nothing unless that is a terminal. */
void output_progress(const char *format, ...) PRINTF_LIKE(1, 2);
void output_progress_clear(void);

/* An object's whole number, or 0. */
uint64_t number_at(const json_t *object, const char *key);
/* An object's string, or "". */
const char *text_at(const json_t *object, const char *key);
