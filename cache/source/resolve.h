/* Opens paths beneath a folder without following symlinks. No descriptor has close-on-exec. */
#pragma once

#include <sys/stat.h>

/* The path is as in base/path.h. A symlink on the way gives -ELOOP; with O_PATH, one at the end is
 * opened itself. "/" needs no search permission. */
int resolve_open(int folder, const char *path, int flags, mode_t mode);
/* The same for a path other than "/", part by part, for kernels without openat2. */
int resolve_walk(int folder, const char *path, int flags, mode_t mode);

struct descriptor_path {
        char text[48];
};

/* Names exactly what the descriptor holds, even a symlink, for calls that refuse O_PATH. */
struct descriptor_path resolve_descriptor(int fd);
int resolve_reopen(int fd, int flags);
/* Sets only the type and the device, which the kernel knows without asking a server. */
int resolve_peek(int fd, struct stat *status);
