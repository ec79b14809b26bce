/* Sizes, percentages and times, as people type and read them. Parsers ignore letter case and
 * surrounding blanks, and give -EINVAL, or -ERANGE for a value that is too large. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "500G", "1.5TiB", "500 gb". Units are binary; a bare number is bytes. */
int units_parse_size(const char *text, uint64_t *size_bytes);
/* "80%" or "99.5", from 0 to 100. */
int units_parse_percent(const char *text, double *percent);
/* "90s", "1.5h", "1h30m", "2 days". A bare number is seconds. */
int units_parse_time(const char *text, int64_t *time_ns);
/* yes, on, true or 1; no, off, false or 0. */
int units_parse_switch(const char *text, bool *on);

/* Returned by value, so units_size(n).text may be an argument of printf(). */
struct units_text {
        char text[32];
};

struct units_text units_size(uint64_t size_bytes);
struct units_text units_count(uint64_t count);
/* Rounds down, so that only the whole is "100%". */
struct units_text units_percent(double percent);
