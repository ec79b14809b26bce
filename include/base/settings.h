/* The mount options. One table in settings.c drives parsing and help. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/failure.h"
#include "base/options.h"

#define SETTINGS_MAX_DISKS 16
/* Far beyond what a loaded machine needs for one call on a sound disk. */
#define SETTINGS_DISK_TIMEOUT_NS (20 * SECOND_NS)

struct settings {
        char source[PATH_MAX];
        char mountpoint[PATH_MAX];
        char caches[SETTINGS_MAX_DISKS][PATH_MAX];
        unsigned cache_count;
        uint64_t size_bytes;       /* 0 where size_percent decides */
        double size_percent;       /* of the free space and the cache's own use together */
        int64_t revalidate_ns;     /* 0 is always, FOREVER_NS is never */
        int64_t disk_timeout_ns;   /* 0 is the default */
        int64_t scrub_interval_ns; /* 0 is never */
        struct address metrics;
        bool metrics_datasets;
        bool read_only;
        bool allow_other;
        bool no_passthrough;
        bool no_io_uring;
        bool foreground;
        int log_level;
        bool suspends_cache; /* No option: a worker sets it after a run of crashes. */
};

/* The mount is for a dataset that neither changes through it nor is expected to elsewhere. */
static inline bool settings_stand_still(const struct settings *settings)
{
        return settings->read_only && settings->revalidate_ns > 0;
}

extern const struct option_row settings_options[];

void settings_init(struct settings *settings);
/* Sets one option by its name without dashes. A flag's value may be NULL. */
int settings_set(struct settings *settings, const char *name, const char *value,
                 struct failure *failure);
/* Reads "SOURCE MOUNTPOINT [options]" over what settings_init() gave; arguments[0] is the first
 * of them. Paths stay as typed. */
int settings_parse(struct settings *settings, int count, char **arguments, struct failure *failure);
/* The arguments that settings_parse() turns into these settings again, which is how they reach a
 * worker of any version. Ends with NULL; one free() releases it all. */
char **settings_to_arguments(const struct settings *settings);
void settings_print_help(FILE *out);
