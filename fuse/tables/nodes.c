#include "nodes.h"

#include "base/macros.h"
#include "files.h"
#include "handles.h"

static void enter(struct tables *tables, struct node *node)
{
        struct file *file = file_at(tables, node->file);

        node->record.next = file->first_node;
        file->first_node = node_index(tables, node);
}

void nodes_adopt(struct tables *tables)
{
        uint32_t index = 0;

        for (struct node *node; (node = slab_step(&tables->nodes, &index));) {
                node->first_handle = node->writers = node->calls = 0;
                node->voucher = (struct voucher){0};
                /* The kill may have fallen between a new version and the note of it. */
                node->flags &= ~(uint32_t)NODE_PAGES_VALID;
                enter(tables, node);
        }
}

struct version node_version(struct tables *tables, const struct node *node)
{
        return (struct version){file_at(tables, node->file)->inode, node->size_bytes,
                                node->mtime_ns, node->ctime_ns};
}

bool node_observe(struct node *node, const struct stat *status)
{
        struct version seen = version_of(status);
        bool changed = seen.size_bytes != node->size_bytes || seen.mtime_ns != node->mtime_ns ||
                       seen.ctime_ns != node->ctime_ns;

        if (changed)
                node->flags &= ~(uint32_t)NODE_PAGES_VALID;
        /* A status can be older than a write that has returned, and writes keep the size right. */
        if (!node->writers) {
                node->size_bytes = seen.size_bytes;
                node->flags &= ~(uint32_t)NODE_WRITTEN;
        }
        node->mtime_ns = seen.mtime_ns;
        node->ctime_ns = seen.ctime_ns;
        return changed;
}

struct handle *node_first_handle(struct tables *tables, const struct node *node)
{
        return tables->handle_at[node->first_handle];
}

int node_backing_id(struct tables *tables, const struct node *node)
{
        struct handle *first = node_first_handle(tables, node);

        return first ? first->record->backing_id : 0;
}

struct node *file_current_node(struct tables *tables, const struct file *file)
{
        struct node *node = node_at(tables, file->first_node);

        while (node && (node->flags & NODE_RETIRED))
                node = node_at(tables, node->record.next);
        return node;
}

struct node *file_writers_node(struct tables *tables, const struct file *file)
{
        struct node *node = node_at(tables, file->first_node);

        /* A truncate by name counts as a writer on whatever node the name had. */
        while (node && (!node->writers || node_backing_id(tables, node)))
                node = node_at(tables, node->record.next);
        return node;
}

struct handle *file_step_handle(struct tables *tables, const struct file *file,
                                const struct handle *handle)
{
        if (handle && handle->next)
                return handle->next;

        struct node *node = node_at(tables, handle ? handle->node->record.next : file->first_node);
        while (node && !node->first_handle)
                node = node_at(tables, node->record.next);
        return node ? node_first_handle(tables, node) : NULL;
}

bool file_is_anchored(struct tables *tables, const struct file *file)
{
        for (struct handle *handle = NULL; (handle = file_step_handle(tables, file, handle));)
                if (handle->record->fd >= 0)
                        return true;
        return false;
}

static struct node *replace(struct tables *tables, struct file *file, struct node *current,
                            const struct stat *status)
{
        struct node *node = slab_take(&tables->nodes);

        if (!node)
                return NULL;
        if (current)
                current->flags |= NODE_RETIRED;
        node->file = file_index(tables, file);
        node_observe(node, status);
        node->flags = NODE_PAGES_VALID;
        record_publish(&node->record);
        enter(tables, node);
        return node;
}

struct node *nodes_for_lookup(struct tables *tables, struct file *file, const struct stat *status)
{
        struct node *node = file_writers_node(tables, file);

        if (!node) {
                node = file_current_node(tables, file);
                if (!node)
                        return replace(tables, file, NULL, status);

                struct version told = node_version(tables, node);
                struct version seen = version_of(status);
                if (file->type == S_IFREG && node->first_handle && !(node->flags & NODE_WRITTEN) &&
                    !version_same_but_ctime(&told, &seen))
                        return replace(tables, file, node, status);
        }
        node_observe(node, status);
        return node;
}

struct node *nodes_apart(struct tables *tables, struct file *file, const struct stat *status)
{
        struct node *node = replace(tables, file, NULL, status);

        if (node)
                node->flags |= NODE_RETIRED;
        return node;
}

/* Whether the node's handles would put the same bytes into its page cache as the new one. */
static bool handles_agree(const struct handle *first, const struct handle *handle)
{
        struct version version = version_of(&handle->record->status);

        for (const struct handle *other = first; other; other = other->next) {
                struct version theirs = version_of(&other->record->status);

                if (other->record->flags & HANDLE_BYPASS)
                        continue;
                if (version_equal(&theirs, &version) ||
                    (other->copy && other->copy == handle->copy))
                        return true; /* The rest agreed with that one when they were opened. */
                if (other->copy || !version_same_but_ctime(&theirs, &version))
                        return false;
        }
        return true;
}

static bool fits(struct tables *tables, const struct node *node, const struct handle *handle)
{
        const struct handle *first = node_first_handle(tables, node);
        struct version told = node_version(tables, node);
        struct version seen = version_of(&handle->record->status);

        /* mmap and splice go by the size that the kernel has, and only a lookup renews that. */
        if (told.size_bytes != seen.size_bytes)
                return false;
        if (!first)
                return true;
        if (first->record->backing_id || handle->lent)
                return first->record->backing_id && handle->lent &&
                       first->record->copy_id == handle->record->copy_id;
        if (!(node->flags & NODE_WRITTEN) && !version_same_but_ctime(&told, &seen))
                return false;
        return handles_agree(first, handle);
}

struct node *nodes_for_open(struct tables *tables, struct file *file, const struct handle *handle)
{
        struct node *node = file_writers_node(tables, file);

        if (node)
                return node;
        node = file_current_node(tables, file);
        if (node && fits(tables, node, handle))
                return node;
        return replace(tables, file, node, &handle->record->status);
}

void node_forget(struct tables *tables, struct node *node, uint64_t lookups)
{
        node->lookups -= MIN(lookups, node->lookups);
        node_collect(tables, node);
}

void node_collect(struct tables *tables, struct node *node)
{
        uint32_t index = node_index(tables, node);

        if (node->lookups || node->first_handle || node->calls || index == ROOT_INDEX)
                return;

        struct file *file = file_at(tables, node->file);
        uint32_t *place = &file->first_node;
        while (*place != index)
                place = &node_at(tables, *place)->record.next;
        *place = node->record.next;
        slab_give(&tables->nodes, node);
        file_collect(tables, file);
}
