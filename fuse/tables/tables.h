/* What the kernel knows of the mount: files, their names, nodes and open handles.
 *
 * T1: one mutex guards all of it, and no I/O happens under it. Every function in this folder needs
 *     it held, unless it says otherwise.
 * T2: a record is published only after those that it names, and freed before them.
 * T3: a file lives while it has a node or a hold; a node, while it has lookups, handles or calls.
 * T4: a folder has one link, and is never its own ancestor. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "index.h"
#include "slab.h"

#define ROOT_INDEX 1 /* of the root's file, and its node: FUSE_ROOT_ID */
#define STAMP_COUNT 4096

struct handle;
struct move;

struct tables {
        pthread_mutex_t mutex;
        struct slab files, nodes, links[LINK_CLASSES], handles, locks;
        struct index files_by_inode, links_by_name;
        struct handle **handle_at; /* by the index of the record */
        LIST_HEAD(, handle) parked;

        /* What lets a call see that it was overtaken: see moves.h. */
        uint64_t clock;
        uint64_t path_stamps[STAMP_COUNT];
        uint64_t inode_stamps[STAMP_COUNT];
        LIST_HEAD(, move) moves;
        pthread_cond_t move_ended;
        uint32_t inherited_moves;
        int64_t inherited_moves_deadline_ns;
};

/* Adopts what is in the region. Neither needs the mutex. */
int tables_open(struct tables *tables, struct region *region);
void tables_close(struct tables *tables);

static inline struct file *file_at(struct tables *tables, uint32_t index)
{
        return slab_at(&tables->files, index);
}

static inline struct node *node_at(struct tables *tables, uint32_t index)
{
        return slab_at(&tables->nodes, index);
}

static inline struct link *link_at(struct tables *tables, uint32_t index)
{
        return slab_at(&tables->links[index % LINK_CLASSES], index / LINK_CLASSES);
}

static inline uint32_t file_index(struct tables *tables, const struct file *file)
{
        return slab_index(&tables->files, file);
}

/* Also its id in the kernel. */
static inline uint32_t node_index(struct tables *tables, const struct node *node)
{
        return slab_index(&tables->nodes, node);
}
