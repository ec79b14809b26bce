/* From a path to its mount, with no call on any emberfs mount: one may hang, or be dead. */
#pragma once

#include "base/mount_table.h"
#include "base/path.h"
#include "command.h"

struct location {
        const struct mount_entry *mount; /* Points into the table. */
        char path[PATH_BYTES]; /* from the filesystem's root, whatever part is bound here */
};

/* Both complain where they fail. */
enum exit_code location_read_mounts(struct mount_table *table);
/* A NULL path means the current folder's mount, or the only one. Symlinks inside the mount are
 * left for the daemon to follow. */
enum exit_code location_find(const struct mount_table *table, const char *typed,
                             struct location *location);

/* Makes a path absolute, and follows its symlinks outside emberfs mounts. */
int location_resolve(const struct mount_table *table, const char *typed, char resolved[PATH_BYTES]);

#define SHOWN_PATH_BYTES (2 * (size_t)PATH_BYTES)

/* The other way: where this process sees a path that the daemon named. */
void location_show(const struct location *location, const char *path, char shown[SHOWN_PATH_BYTES]);
