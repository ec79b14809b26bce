/* What the doctor has found: a JSON array, in the form that --json prints. */
#pragma once

#include <jansson.h>

#include "base/macros.h"

enum level {
        LEVEL_OK,
        LEVEL_NOTE,    /* It could not be judged, or may be as meant. */
        LEVEL_WARNING, /* It works, but slowly or only so far. */
        LEVEL_PROBLEM, /* It does not work. */
};

/* What the next findings are about. */
struct topic {
        json_t *findings;
        const char *check;
        const char *path; /* NULL for the machine */
};

/* The remedy is NULL only for LEVEL_OK. */
void findings_add(const struct topic *topic, enum level level, const char *remedy,
                  const char *format, ...) PRINTF_LIKE(4, 5);
size_t findings_count(const json_t *findings, enum level level);
void findings_print(const json_t *findings);
