/* Decides which call fails. The plan is a file that the test and the daemon's processes share. */
#pragma once

#include <stdbool.h>

enum plan_kind {
        PLAN_ALLOCATION,
        PLAN_DISK,
        PLAN_SQLITE
};

/* Whether the next call of this kind might fail. */
bool plan_is_armed(enum plan_kind kind);
/* Whether this call is to fail. If so, the plan records it and is no longer armed. */
bool plan_strikes(enum plan_kind kind, const char *function);
/* Whether the path, as openat() would take it, lies in the cache folder. */
bool plan_is_on_cache(int fd, const char *path);
