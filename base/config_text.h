/* One INI file as people save it: from its bytes to its sections, keys and values. */
#pragma once

#include <stdbool.h>

#include "base/failure.h"

struct config_entry {
        const char *file;
        unsigned line;
        const char *section; /* "" before the first */
        const char *key;     /* NULL on the section's own line */
        const char *value;   /* without its comment and its quotes */
        bool is_quoted;
};

/* Returns the file's length. The first negative result of take() ends the reading, and its failure
 * is given the file and the line. */
int config_text_read(const char *file,
                     int (*take)(void *context, const struct config_entry *entry,
                                 struct failure *failure),
                     void *context, struct failure *failure);
