#include "modification.h"

#include "base/log.h"
#include "base/table.h"
#include "keeping.h"
#include "notify.h"
#include "origin.h"
#include "release.h"

/* A write that comes while the version is being asked for clears this, and so voids the answer. */
#define STAMP_AWAITED 1

static void catch_up_mirrors(struct call *call);

static uint32_t stamp_of(const struct stat *status)
{
        struct version version = version_of(status);
        uint32_t stamp =
                (uint32_t)hash_number(hash_number(version.size_bytes) + (uint64_t)version.mtime_ns);

        return MAX(stamp, STAMP_AWAITED + 1);
}

static void mark_holders(struct call *call, const struct stat *status)
{
        struct tables *tables = call->tables;
        struct version current = version_of(status);

        AUTO_LOCK_TABLES(call->filesystem);
        for (struct node *node = node_at(tables, call->file->first_node); node;
             node = node_at(tables, node->record.next))
                node->flags &= ~(uint32_t)NODE_PAGES_VALID;
        call->node->flags |= NODE_WRITTEN;
        for (struct handle *each = NULL; (each = file_step_handle(tables, call->file, each));) {
                struct version held = version_of(&each->record->status);

                /* Whoever holds an older version keeps it: half of a newer one would be a blend. */
                if (!version_same_but_ctime(&held, &current))
                        continue;
                each->record->flags |= HANDLE_BYPASS;
                if (each->record->backing_id && !(each->node->flags & NODE_MIRRORED))
                        each->node->mirror_stamp = stamp_of(status);
                each->node->flags |= each->record->backing_id ? NODE_MIRRORED : NODE_WRITTEN;
        }
        /* These share the page cache that is about to change. */
        if (!node_backing_id(tables, call->node))
                for (struct handle *each = node_first_handle(tables, call->node); each;
                     each = each->next)
                        each->record->flags |= HANDLE_BYPASS;
}

void modification_prepare(struct call *call, const struct stat *status)
{
        /* From here on, only a descriptor tells this file from a later one with its number. */
        origin_anchor(call->filesystem, call->file);
        copies_retire(call->filesystem->copies, call->file->inode);
        mark_holders(call, status);
        catch_up_mirrors(call);
}

void modification_prepare_handle(struct call *call, struct handle *handle)
{
        pthread_mutex_lock(&call->tables->mutex);
        bool prepared = handle->has_modified;
        call->node->flags |= NODE_WRITTEN;
        pthread_mutex_unlock(&call->tables->mutex);
        if (prepared) {
                catch_up_mirrors(call);
                return;
        }

        modification_prepare(call, &handle->record->status);
        AUTO_LOCK_TABLES(call->filesystem);
        handle->has_modified = true;
}

/* Calls visit() for each open node of the call's file, without the mutex, with a handle of it. */
static void visit_holders(struct call *call, bool skip_own,
                          void (*visit)(struct call *call, fuse_ino_t id, struct handle *holder,
                                        const void *context),
                          const void *context)
{
        struct tables *tables = call->tables;

        AUTO_LOCK_TABLES(call->filesystem);
        for (struct node *node = node_at(tables, call->file->first_node), *next = NULL; node;
             node = next) {
                struct handle *handle = node_first_handle(tables, node);
                bool lent = handle && handle->lent;

                if (lent ? node->flags & NODE_MIRRORED : node != call->node || !skip_own) {
                        fuse_ino_t id = node_index(tables, node);

                        node->calls++;
                        if (handle)
                                handle->references++;
                        pthread_mutex_unlock(&tables->mutex);
                        if (handle)
                                visit(call, id, handle, context);
                        else
                                notify_attributes(call->filesystem, id);
                        release_reference(call->filesystem, handle);
                        pthread_mutex_lock(&tables->mutex);
                        node->calls--;
                }
                next = node_at(tables, node->record.next);
                node_collect(tables, node);
        }
}

/* A mirror that has missed a change gets no later one, which could leave zeros in between. */
static void give_up_on_error(struct call *call, fuse_ino_t id, int error)
{
        if (error >= 0)
                return;
        log_warning("cannot repeat a write in a cache file: %s; those who hold the file by "
                    "passthrough must open it again to see the change",
                    error_text(error));

        AUTO_LOCK_TABLES(call->filesystem);
        node_at(call->tables, (uint32_t)id)->flags &= ~(uint32_t)NODE_MIRRORED;
}

static struct copy *mirror_of(const struct handle *holder)
{
        return holder->record->backing_id ? holder->copy : NULL;
}

static void announce_end(struct call *call, fuse_ino_t id, struct handle *holder,
                         const struct modification *change)
{
        uint64_t end = change->resized ? change->size_bytes : change->offset + change->length;
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        char last_byte = 0; /* Nobody reads the pages of a passthrough node. */

        if (!end || id == node_index(call->tables, call->node))
                return;
        if (change->data && change->length)
                last_byte = ((const char *)change->data)[change->length - 1];
        else if (!mirror_of(holder) && (origin_get(call->filesystem, holder, false, &file) < 0 ||
                                        source_file_read(file, &last_byte, 1, end - 1) != 1))
                return;
        notify_growth(call->filesystem, id, end, last_byte);
}

static void repeat(struct call *call, fuse_ino_t id, struct handle *holder, const void *context)
{
        const struct modification *change = context;
        struct copy *mirror = mirror_of(holder);

        if (!mirror) {
                announce_end(call, id, holder, change);
                notify_pages(call->filesystem, id, change->resized ? 0 : change->offset,
                             change->resized ? 0 : change->length);
                return;
        }

        int r = 0;
        if (change->length)
                r = copy_mirror_write(mirror, change->data, change->length, change->offset);
        if (r == 0 && change->resized)
                r = copy_mirror_truncate(mirror, change->size_bytes);
        give_up_on_error(call, id, r);
        announce_end(call, id, holder, change);
        notify_attributes(call->filesystem, id);
}

void modification_spread(struct call *call, const struct modification *modification)
{
        struct node *node = call->node;

        keeping_spoil(call, modification->data ? call->handle : NULL);
        pthread_mutex_lock(&call->tables->mutex);
        if (modification->resized)
                node->size_bytes = modification->size_bytes;
        else if (modification->data)
                node->size_bytes =
                        MAX(node->size_bytes, modification->offset + modification->length);
        for (struct node *each = node_at(call->tables, call->file->first_node); each;
             each = node_at(call->tables, each->record.next))
                each->mirror_stamp = 0;
        struct handle *first = node_first_handle(call->tables, node);
        bool own_pages_stale = modification->past_page_cache && first && first->next;
        pthread_mutex_unlock(&call->tables->mutex);

        visit_holders(call, !own_pages_stale, repeat, modification);
}

static int refill(struct copy *mirror, struct source_file *file)
{
        AUTO_FREE char *buffer = malloc(EXTENT_BYTES);
        uint64_t offset = 0;

        if (!buffer)
                return -ENOMEM;
        for (;;) {
                ssize_t length = source_file_read(file, buffer, EXTENT_BYTES, offset);
                if (length <= 0)
                        return length < 0 ? (int)length : copy_mirror_truncate(mirror, offset);

                int r = copy_mirror_write(mirror, buffer, (uint64_t)length, offset);
                if (r < 0)
                        return r;
                offset += (uint64_t)length;
        }
}

static void restore(struct call *call, fuse_ino_t id, struct handle *holder, const void *context)
{
        struct copy *mirror = mirror_of(holder);

        if (mirror) {
                AUTO_SOURCE_FILE struct source_file *readable = NULL;
                struct caller daemon = caller_of_daemon();

                int r = source_file_reopen((struct source_file *)context, &call->caller, O_RDONLY,
                                           &readable);
                if (r == -EACCES)
                        r = source_file_reopen((struct source_file *)context, &daemon, O_RDONLY,
                                               &readable);
                caller_clear(&daemon);
                give_up_on_error(call, id, r < 0 ? r : refill(mirror, readable));
        }
        notify_pages(call->filesystem, id, 0, 0);
}

void modification_take_back(struct call *call, struct source_file *file)
{
        keeping_spoil(call, NULL);
        visit_holders(call, false, restore, file);
}

/* Returns the node's stamp as it was, and sets it if it was the expected one. */
static uint32_t swap_stamp(struct call *call, fuse_ino_t id, uint32_t expected, uint32_t stamp)
{
        AUTO_LOCK_TABLES(call->filesystem);
        struct node *node = node_at(call->tables, (uint32_t)id);
        uint32_t before = node->mirror_stamp;

        if (before == expected)
                node->mirror_stamp = stamp;
        return before;
}

static void stamp_mirror(struct call *call, fuse_ino_t id, struct handle *holder,
                         const void *context)
{
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        struct stat status;

        if (!mirror_of(holder) || swap_stamp(call, id, 0, STAMP_AWAITED) != 0)
                return;

        bool known = origin_get(call->filesystem, holder, false, &file) == 0 &&
                     source_file_stat(file, &status) == 0;
        swap_stamp(call, id, STAMP_AWAITED, known ? stamp_of(&status) : 0);
}

void modification_finish(struct call *call)
{
        if (modification_has_mirrors(call))
                visit_holders(call, true, stamp_mirror, NULL);
}

/* If another node has written since we last did, our change alone would make the mirror a blend. */
static void catch_up(struct call *call, fuse_ino_t id, struct handle *holder, const void *context)
{
        struct copy *mirror = mirror_of(holder);
        uint32_t stamp = mirror ? swap_stamp(call, id, STAMP_AWAITED, 0) : 0;
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        struct stat status;

        if (stamp <= STAMP_AWAITED)
                return;
        if (origin_get(call->filesystem, holder, false, &file) == 0 &&
            source_file_stat(file, &status) == 0 && stamp_of(&status) != stamp) {
                give_up_on_error(call, id, refill(mirror, file));
                announce_end(call, id, holder,
                             &(struct modification){.resized = true,
                                                    .size_bytes = (uint64_t)status.st_size});
        }
        swap_stamp(call, id, stamp, 0);
}

static void catch_up_mirrors(struct call *call)
{
        if (modification_has_mirrors(call))
                visit_holders(call, true, catch_up, NULL);
}

bool modification_has_mirrors(struct call *call)
{
        AUTO_LOCK_TABLES(call->filesystem);
        for (struct node *node = node_at(call->tables, call->file->first_node); node;
             node = node_at(call->tables, node->record.next))
                if (node_backing_id(call->tables, node))
                        return true;
        return false;
}
