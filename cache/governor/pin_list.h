/* The files of a pin that names them one by one. It never changes, and sets share it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/path.h"

struct pin_list {
        atomic_uint references;
        char scope[PATH_BYTES]; /* The smallest tree that holds them all. */
        uint64_t digest;        /* The same for any order of them. */
        size_t count;
        uint64_t hashes[]; /* of their paths, sorted */
};

/* Each path ends with a NUL. NULL without memory. */
struct pin_list *pin_list_create(const char *files, size_t files_bytes);
/* Takes NULL. */
void pin_list_release(struct pin_list *list);
bool pin_list_has(const struct pin_list *list, const char *path);
