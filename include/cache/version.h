/* One state of one source file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/clock.h"

/* Some sources keep whole seconds, so a file changed this recently can change again unseen. */
#define VERSION_SETTLE_NS (2 * SECOND_NS)

struct version {
        uint64_t inode;
        uint64_t size_bytes;
        int64_t mtime_ns;
        int64_t ctime_ns;
};

static inline struct version version_of(const struct stat *status)
{
        return (struct version){status->st_ino, (uint64_t)status->st_size,
                                clock_timespec_ns(status->st_mtim),
                                clock_timespec_ns(status->st_ctim)};
}

/* True if at most ctime differs, as after a rename, link, unlink or chmod. */
static inline bool version_same_but_ctime(const struct version *a, const struct version *b)
{
        return a->inode == b->inode && a->size_bytes == b->size_bytes && a->mtime_ns == b->mtime_ns;
}

static inline bool version_equal(const struct version *a, const struct version *b)
{
        return version_same_but_ctime(a, b) && a->ctime_ns == b->ctime_ns;
}
