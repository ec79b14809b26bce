#include "tables.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "files.h"
#include "handles.h"
#include "moves.h"
#include "nodes.h"

_Static_assert(sizeof(struct file) == 32 && sizeof(struct node) == 88 &&
                       sizeof(struct lock_record) == 32 && offsetof(struct link, name) == 21 &&
                       offsetof(struct handle_record, status) == 112,
               "a changed record needs a new REGION_VERSION");

static void make_root(struct tables *tables)
{
        if (!slab_find(&tables->files, ROOT_INDEX)) {
                struct file *file = slab_take(&tables->files);

                file->type = S_IFDIR;
                file->flags = FILE_UNLISTED;
                record_publish(&file->record);
        }
        if (!slab_find(&tables->nodes, ROOT_INDEX)) {
                struct node *node = slab_take(&tables->nodes);

                node->file = ROOT_INDEX;
                record_publish(&node->record);
        }
}

/* Frees what a kill left half made or half freed. */
static void collect(struct tables *tables)
{
        uint32_t index = 0;

        for (struct node *node; (node = slab_step(&tables->nodes, &index));)
                node_collect(tables, node);
        index = 0;
        for (struct file *file; (file = slab_step(&tables->files, &index));)
                file_collect(tables, file);
}

int tables_open(struct tables *tables, struct region *region)
{
        memset(tables, 0, sizeof(*tables));
        pthread_mutex_init(&tables->mutex, NULL);
        clock_condition_init(&tables->move_ended);
        slab_open(&tables->files, region, REGION_FILES, sizeof(struct file));
        slab_open(&tables->nodes, region, REGION_NODES, sizeof(struct node));
        slab_open(&tables->links[0], region, REGION_SHORT_LINKS, SHORT_LINK_BYTES);
        slab_open(&tables->links[1], region, REGION_MEDIUM_LINKS, MEDIUM_LINK_BYTES);
        slab_open(&tables->links[2], region, REGION_LONG_LINKS, LONG_LINK_BYTES);
        slab_open(&tables->links[3], region, REGION_FULL_LINKS, FULL_LINK_BYTES);
        slab_open(&tables->handles, region, REGION_HANDLES, sizeof(struct handle_record));
        slab_open(&tables->locks, region, REGION_LOCKS, sizeof(struct lock_record));
        make_root(tables);
        moves_adopt(tables);

        int r = files_adopt(tables);
        if (r == 0) {
                nodes_adopt(tables);
                r = handles_adopt(tables);
        }
        if (r == 0)
                collect(tables);
        return r;
}

void tables_close(struct tables *tables)
{
        handles_clear(tables);
        index_clear(&tables->files_by_inode);
        index_clear(&tables->links_by_name);
        pthread_cond_destroy(&tables->move_ended);
        pthread_mutex_destroy(&tables->mutex);
}
