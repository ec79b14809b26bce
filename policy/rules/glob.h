/* Patterns over paths, by UTF-8 characters: "*" and "?" stay within a name, "**" crosses folders,
 * "[a-z]" and "[!a-z]" are sets, and a backslash makes the next character plain. */
#pragma once

#include <stdbool.h>

/* The end of the character, escape or set at the start of pattern; NULL if it is unfinished. */
const char *glob_element_end(const char *pattern);

/* Both take only patterns whose elements are all finished, and at most the product of the two
 * lengths in steps. */
bool glob_matches(const char *pattern, const char *text);
/* Whether the pattern goes on below this folder, and gets there without a "**". */
bool glob_leads_through(const char *pattern, const char *folder);
