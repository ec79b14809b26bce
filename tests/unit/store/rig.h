/* A store in the test's own folder. */
#pragma once

#include <string.h>

#include "../unit.h"
#include "base/clock.h"
#include "cache/store.h"

#define PATIENCE_NS (60 * SECOND_NS)

#define WAIT_UNTIL(condition)                                                                      \
        for (int64_t limit_ns = clock_monotonic_ns() + PATIENCE_NS; !(condition);                  \
             clock_sleep(5 * MILLISECOND_NS))                                                      \
        ck_assert_int_lt(clock_monotonic_ns(), limit_ns)

struct rig {
        struct settings settings;
        struct source_identity identity;
        struct failure failure;
        int fds[SETTINGS_MAX_DISKS];
        struct store *store;
};

extern struct rig rig;

void rig_init(unsigned disk_count);
int rig_claim(void);
void rig_open(void);
void rig_close(void);
/* A name in the first cache folder. The text lasts until the next call. */
const char *rig_path(const char *name);
void rig_write(const char *name, const char *text);
