/* Resolves ".", ".." and symlinks, with the caller saying what is a symlink. */
#pragma once

#include "base/path.h"

struct path_links {
        /* Returns false for anything but a symlink, also for what cannot be looked up. */
        bool (*read)(void *context, const char *path, char text[PATH_BYTES]);
        void *context;
        /* Where "/" of the walk is mounted, or NULL for the real root. To leave it gives -EXDEV. */
        const char *mountpoint;
};

/* Walks path from the folder in resolved, and leaves the end there. Follows the last part too. */
int path_walk(char resolved[PATH_BYTES], const char *path, const struct path_links *links);
