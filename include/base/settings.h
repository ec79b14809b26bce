/* The mount options. One table in settings.c drives parsing, help and the configuration's keys. */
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
/* The most that rules may take, with a NUL. */
#define SETTINGS_RULES_BYTES (30 * KIB + 1)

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
        bool no_exec;
        bool allow_other;
        bool no_passthrough;
        bool no_io_uring;
        bool foreground;
        int log_level;
        char config[PATH_MAX]; /* "" if there is none */

        /* These are no options. */
        char rules[SETTINGS_RULES_BYTES];     /* from the configuration, one a line */
        const struct settings_origin *origin; /* the keeper's, with a configuration */
        bool stood_still;                     /* at the mount, which the kernel was told for good */
        bool suspends_cache;                  /* A worker sets it after a run of crashes. */
};

/* What a reload starts from. */
struct settings_origin {
        char **command_line;
        struct settings asked; /* before any path was resolved */
};

/* The mount is for a dataset that neither changes through it nor is expected to elsewhere. */
static inline bool settings_stand_still(const struct settings *settings)
{
        return settings->stood_still || (settings->read_only && settings->revalidate_ns > 0);
}

extern const struct option_row settings_options[];

void settings_init(struct settings *settings);
/* Sets one option by its name without dashes. A flag's value may be NULL. */
int settings_set(struct settings *settings, const char *name, const char *value,
                 struct failure *failure);
/* The same for an exact name, "source" and "mountpoint" too. The failure has only the cause. */
int settings_take(struct settings *settings, const char *name, const char *value,
                  struct failure *failure);
/* The field of "source" or "mountpoint"; NULL for any other name. */
char *settings_place(struct settings *settings, const char *name);
void settings_clear_caches(struct settings *settings);
/* Reads "SOURCE MOUNTPOINT [options]" over what is there; arguments[0] is the first of them. Paths
 * stay as typed. With --config, which is only noted, both operands may be left out. */
int settings_parse(struct settings *settings, int count, char **arguments, struct failure *failure);
/* The arguments that settings_parse() turns into these settings again, which is how they reach a
 * worker of any version. Ends with NULL; one free() releases it all. */
char **settings_to_arguments(const struct settings *settings);
void settings_print_help(FILE *out);

/* Some settings are fixed for the life of a mount. The name of the first that differs, or NULL. */
const char *settings_fixed_difference(const struct settings *a, const struct settings *b);
void settings_copy_fixed(struct settings *to, const struct settings *from);
