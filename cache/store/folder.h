/* A cache folder: what it may hold, and whose it is. All of this blocks on the disk. */
#pragma once

#include <errno.h>

#include "cache/store.h"

#define FOLDER_FORMAT 1
#define MARKER_NAME "emberfs-marker"
#define IDS_NAME "emberfs-ids"
#define PROBE_NAME "emberfs-probe"
#define DATA_NAME "emberfs-data"

struct marker {
        uint64_t disk_id;
        char source[PATH_MAX];
        struct source_identity identity;
};

/* -ENOENT if it is missing, -EUCLEAN if it is damaged, -EPROTONOSUPPORT if it is newer. */
int marker_read(int folder_fd, struct marker *marker);
int marker_write(int folder_fd, const struct marker *marker);

/* Creates, checks and locks the folder, and returns its descriptor. The marker's disk_id is 0 if
 * the folder has none yet. */
int folder_claim(const char *path, const char *source, struct marker *marker,
                 struct failure *failure);
/* Writes the marker, with a new id if *disk_id is 0. */
int folder_mark(int folder_fd, uint64_t *disk_id, const char *source,
                const struct source_identity *identity);
/* Replaces the start of a small file, durably. */
int folder_write_file(int folder_fd, const char *name, int flags, const void *bytes, size_t length);
/* Calls visit() for each name in a subfolder, until it returns anything but 0. */
int folder_each(int folder_fd, const char *name, int (*visit)(void *context, const char *name),
                void *context);

static inline bool error_is_full(int64_t error)
{
        return error == -ENOSPC || error == -EDQUOT;
}
