/* The parts of the source where the server judges by something other than uid and gid, such as a
 * Kerberos ticket. No file shows that; the mount table does. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/mount_table.h"

struct opacity {
        const char *root;     /* the source's path; it outlives this */
        pthread_mutex_t lock; /* Guards the rest. */
        struct mount_table mounts;
        int64_t read_ns; /* monotonic */
};

void opacity_init(struct opacity *opacity, const char *root);
void opacity_clear(struct opacity *opacity);
/* True also if it cannot tell. Makes no call on the source. */
bool opacity_covers(struct opacity *opacity, const char *path);
