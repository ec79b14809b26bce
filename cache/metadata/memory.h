/* The records in memory: a tree of paths, bounded, least recently used out first. The caller
 * locks. */
#pragma once

#include <sys/queue.h>

#include "base/table.h"
#include "record.h"

struct memory {
        struct table by_path;
        struct table by_inode;
        TAILQ_HEAD(, memory_entry) by_use;
        size_t used_bytes;
        size_t listing_bytes; /* Part of the above. */
        size_t limit_bytes;
};

/* Only listings may take more than a third of the limit. One that is out of memory must be read
 * whole for each name that is not, where any other record costs one row. */
void memory_init(struct memory *memory, size_t limit_bytes);
void memory_clear(struct memory *memory);

/* Returns NULL, or a record without a new reference. */
struct record *memory_get(struct memory *memory, const char *path, enum name_part part);
/* Takes a reference, and drops other states of the same file under its other names. Without
 * memory, the path is left with no record for this part. */
void memory_put(struct memory *memory, const char *path, struct record *record);
void memory_remove(struct memory *memory, const struct name_removal *removal);
/* Does what names_children() does. found() must not change the memory. */
int memory_children(struct memory *memory, const char *folder,
                    int (*found)(void *context, const char *name, size_t length), void *context);
