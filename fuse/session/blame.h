/* Counts a crash against the request that the crashing thread runs. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/macros.h"

/* Where the handler runs, so that it also sees a stack that has overflowed. */
struct blame_stack {
        char bytes[32 * KIB];
};

/* Once, before any thread runs a request. A crash still ends the process as it would have. */
void blame_install(void);
/* Each thread that runs requests brackets its life with these. */
void blame_enter_thread(struct blame_stack *stack);
void blame_leave_thread(struct blame_stack *stack);
/* A crash of this thread raises the count. NULL for none. */
void blame_direct(_Atomic uint32_t *crash_count);
