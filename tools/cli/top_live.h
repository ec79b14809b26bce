/* `top` on a terminal. */
#pragma once

#include <stdint.h>

#include "location.h"

struct top_plan {
        struct location location;
        int64_t interval_ns;
        uint64_t count; /* of intervals; 0 is no end */
};

/* Ends the process, since a thread may still be waiting for the daemon. Returns only if it could
 * not start. */
enum exit_code top_live_run(const struct top_plan *plan);
