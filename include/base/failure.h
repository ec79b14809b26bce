/* Why something failed, as one line for a person: the thing, the cause and the remedy. */
#pragma once

#include "base/macros.h"

struct failure {
        char text[1024];
};

/* Returns error, which is a negative errno. The failure may be NULL. */
int failure_set(struct failure *failure, int error, const char *format, ...) PRINTF_LIKE(3, 4);
