/* The keeper's side of the FUSE connection: making it, agreeing on its features, and ending it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/failure.h"
#include "fuse/region.h"

struct connection_options {
        const char *source;
        const char *mountpoint;
        bool read_only;
        bool no_exec;
        bool allow_other;
        bool no_passthrough;
        bool always_lists_attributes; /* Else the kernel decides when it wants them. */
};

/* Mounts, as root directly and otherwise through fusermount3. Returns the close-on-exec
 * descriptor of /dev/fuse. */
int connection_mount(const struct connection_options *options, struct failure *failure);
/* Takes the topmost mount off the folder, even if it is in use. */
int connection_unmount(const char *mountpoint, struct failure *failure);

/* Answers INIT, and records the outcome and the descriptor's number for session_create(). */
int connection_handshake(int device_fd, const struct connection_options *options,
                         struct region *region, struct failure *failure);
/* After the handshake, which resets it. Only root may. */
int connection_raise_read_ahead(dev_t device);
/* False once the filesystem is unmounted or aborted. Never blocks. */
bool connection_is_open(int device_fd);
