/* File names in JSON, which can hold only UTF-8.
 *
 * A byte that is no part of valid UTF-8 is written as the four characters \xNN, in lower case. A
 * backslash that would be read as the start of such an escape is written as \x5c. All else stays,
 * so nearly every name reads as itself, and every name can be had back. */
#pragma once

#include <jansson.h>

/* Returns NULL without memory. */
json_t *json_name(const char *name);
/* Gives -EINVAL unless the value is a string without a NUL, and -ENAMETOOLONG. */
int json_name_read(const json_t *value, char *name, size_t size);

/* The bytes of the valid UTF-8 character at the start of text, or 0. */
size_t utf8_character_bytes(const char *text);

static inline void json_cleanup(json_t **value)
{
        json_decref(*value);
}

#define AUTO_JSON __attribute__((cleanup(json_cleanup)))
