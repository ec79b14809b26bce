/* Whether an append that runs again was made by an earlier worker. */
#pragma once

#include "call.h"

/* Call it before each append, with the offset that the kernel expects. Returns how many of the
 * bytes are in the file already; *start is then where. */
size_t appended_already(struct call *call, const char *data, size_t length, uint64_t offset,
                        uint64_t *start);
