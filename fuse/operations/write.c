/* Changes to an open file's data. Each has the source's answer before it gives its own. */
#include <linux/falloc.h>

#include "appended.h"
#include "cache/source_change.h"
#include "keeping.h"
#include "locks.h"
#include "modification.h"
#include "notify.h"
#include "operations.h"
#include "origin.h"
#include "route.h"

#define MAX_COPY_BYTES GIB /* for one request, whose answer has 32 bits */

/* The source takes each write for the opener's, and leaves root its setuid bits. So they are
 * cleared here for a user who writes through a descriptor that root opened: a chown to nobody new
 * does so. */
static int prepare_change(struct call *call)
{
        struct handle *handle = call->handle;
        struct stat status;

        modification_prepare_handle(call, handle);
        if (handle->record->uid != 0 || call->caller.uid == 0)
                return 0;

        int r = source_file_stat(handle->file, &status);
        if (r < 0 || !(status.st_mode & (S_ISUID | S_ISGID)))
                return r;
        r = source_chown(call->filesystem->source, &(struct caller){.groups_known = true},
                         (struct source_target){.file = handle->file}, (uid_t)-1, (gid_t)-1);
        notify_attributes(call->filesystem, node_index(call->tables, call->node));
        /* A source that squashes root clears them by itself. */
        return r == -EPERM ? 0 : r;
}

static int write_file(struct call *call, const char *data, size_t length, uint64_t offset,
                      const struct fuse_file_info *info)
{
        struct handle *handle = call->handle;
        bool append = (info->flags & O_APPEND) && !info->writepage;
        uint64_t start = offset;

        if (!handle->file || !handle_writes(handle))
                return -EBADF;

        int r = prepare_change(call);
        if (r < 0)
                return r;

        size_t done = append ? appended_already(call, data, length, offset, &start) : 0;
        if (done < length) {
                uint64_t landed = 0;
                struct keeping *keeping = keeping_before_write(call);
                ssize_t count = source_file_write(handle->file, data + done, length - done,
                                                  offset + done, append, &landed);

                keeping_after_write(call, keeping, data + done, count, landed);
                /* The kernel would keep the refused bytes of a mapping as a clean page. */
                if (count < 0 && info->writepage)
                        notify_pages_later(call->filesystem, node_index(call->tables, call->node));
                if (count < 0 && !done)
                        return (int)count;
                start = done ? start : landed;
                done += (size_t)MAX(count, 0);
        }

        pthread_mutex_lock(&call->tables->mutex);
        bool direct = handle->record->flags & HANDLE_DIRECT_IO;
        pthread_mutex_unlock(&call->tables->mutex);
        modification_spread(call, &(struct modification){.offset = start,
                                                         .length = done,
                                                         .data = data,
                                                         .past_page_cache = direct});
        fuse_reply_write(call->request, done);
        /* Another node has appended too, so the kernel has the bytes at the wrong offset. */
        if (start != offset)
                notify_pages_later(call->filesystem, node_index(call->tables, call->node));
        return ANSWERED;
}

static void on_write(fuse_req_t request, fuse_ino_t id, const char *data, size_t length,
                     off_t offset, struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, write_file(&call, data, length, (uint64_t)offset, info));
}

static int allocate(struct call *call, int mode, uint64_t offset, uint64_t length)
{
        struct source_file *file = call->handle->file;
        struct stat status = {0};

        if (!file)
                return -EBADF;
        int r = prepare_change(call);
        if (r == 0)
                r = source_file_allocate(file, mode, offset, length);
        if (r == 0)
                r = source_file_stat(file, &status);
        if (r < 0)
                return r;

        struct modification change = {.resized = true, .size_bytes = (uint64_t)status.st_size};
        if ((mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)) && offset < change.size_bytes) {
                change.offset = offset;
                change.length = MIN(length, change.size_bytes - offset);
        }
        modification_spread(call, &change);
        return 0;
}

static void on_fallocate(fuse_req_t request, fuse_ino_t id, int mode, off_t offset, off_t length,
                         struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, allocate(&call, mode, (uint64_t)offset, (uint64_t)length));
}

/* NULL if the data is better read through the mount, from the cache. */
static struct source_file *find_uncached(struct call *call, uint64_t id)
{
        AUTO_LOCK_TABLES(call->filesystem);
        struct handle *from = handles_find(call->tables, id);

        if (!from || !from->file || from->lent)
                return NULL;
        return source_file_ref(from->file);
}

/* The kernel sees an overlap only within one node, and a file may have several. It has also cut
 * the length to a size that the other node may still have from before a truncate. */
static bool overlaps(struct call *call, uint64_t from_id, uint64_t from_offset, uint64_t offset,
                     uint64_t length)
{
        AUTO_LOCK_TABLES(call->filesystem);
        struct handle *from = handles_find(call->tables, from_id);
        uint64_t size_bytes = call->node->size_bytes;

        if (!from || !from->node || from->node->file != call->node->file)
                return false;
        length = MIN(length, size_bytes - MIN(size_bytes, from_offset));
        return from_offset < offset + length && offset < from_offset + length;
}

/* NULL unless the handle follows the changes of the call's own file from another node. */
static struct source_file *find_follower(struct call *call, uint64_t id)
{
        AUTO_LOCK_TABLES(call->filesystem);
        struct handle *from = handles_find(call->tables, id);

        if (!from || !from->file || !from->node || from->node == call->node ||
            from->node->file != call->node->file || !(from->record->flags & HANDLE_BYPASS))
                return NULL;
        return source_file_ref(from->file);
}

/* Reads all before it writes. The kernel would read on into what the copy itself has added, up to
 * a size from before a truncate. */
static int copy_within(struct call *call, struct source_file *from, uint64_t from_offset,
                       uint64_t offset, size_t length)
{
        length = MIN(length, EXTENT_BYTES);
        AUTO_FREE char *data = malloc(length);
        ssize_t count = data ? source_file_read(from, data, length, from_offset) : -ENOMEM;

        if (count < 0)
                return (int)count;
        if (count > 0)
                return write_file(call, data, (size_t)count, offset, &(struct fuse_file_info){0});
        fuse_reply_write(call->request, 0);
        return ANSWERED;
}

static int copy_range(struct call *call, uint64_t from_id, uint64_t from_offset, uint64_t offset,
                      size_t length)
{
        AUTO_SOURCE_FILE struct source_file *from = find_uncached(call, from_id);
        AUTO_SOURCE_FILE struct source_file *follower = find_follower(call, from_id);

        if (overlaps(call, from_id, from_offset, offset, length))
                return -EINVAL;
        if (follower)
                return copy_within(call, follower, from_offset, offset, length);
        /* On this the kernel copies by reading and writing, so that we see the bytes. */
        if (!from || !call->handle->file || modification_has_mirrors(call))
                return -EOPNOTSUPP;

        int r = prepare_change(call);
        if (r < 0)
                return r;

        ssize_t count = source_file_copy(from, from_offset, call->handle->file, offset,
                                         MIN(length, MAX_COPY_BYTES));
        if (count < 0)
                return (int)count;
        if (count > 0) {
                pthread_mutex_lock(&call->tables->mutex);
                call->node->size_bytes = MAX(call->node->size_bytes, offset + (uint64_t)count);
                pthread_mutex_unlock(&call->tables->mutex);
                modification_spread(
                        call, &(struct modification){.offset = offset, .length = (uint64_t)count});
        }
        fuse_reply_write(call->request, (size_t)count);
        return ANSWERED;
}

static void on_copy_file_range(fuse_req_t request, fuse_ino_t from_id, off_t from_offset,
                               struct fuse_file_info *from, fuse_ino_t id, off_t offset,
                               struct fuse_file_info *info, size_t length, int flags)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, copy_range(&call, from->fh, (uint64_t)from_offset,
                                             (uint64_t)offset, length));
}

static int flush_file(struct call *call, uint64_t lock_owner)
{
        struct source_file *file = handle_writes(call->handle) ? call->handle->file : NULL;
        int64_t written_ns = keeping_before_flush(call);
        int r = file ? source_file_flush(file) : 0;

        if (r < 0)
                modification_take_back(call, file);
        else
                keeping_after_flush(call, written_ns);
        if (file)
                modification_finish(call);
        /* Only now, so that the next holder of a lock finds the data on the source. */
        locks_release_owner(call, lock_owner);
        return r;
}

static void on_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, flush_file(&call, info->lock_owner));
}

static int sync_file(struct call *call, bool data_only)
{
        AUTO_SOURCE_FILE struct source_file *file = NULL;

        int r = origin_get(call->filesystem, call->handle, false, &file);
        if (r < 0)
                return r;
        r = source_file_sync(file, data_only);
        if (r < 0)
                modification_take_back(call, file);
        return r;
}

static void on_fsync(fuse_req_t request, fuse_ino_t id, int data_only, struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, sync_file(&call, data_only));
}

static int sync_folder(struct call *call, bool data_only)
{
        struct source_opening how = {.flags = O_RDONLY | O_DIRECTORY};
        AUTO_SOURCE_FILE struct source_file *folder = NULL;
        struct route route;
        struct stat status;

        int r = route_begin(&route, call->filesystem, call->file, NULL);
        if (r < 0) /* Nothing is left to sync of a folder that has been removed. */
                return r == -ESTALE ? 0 : r;
        do
                r = source_open(call->filesystem->source, &call->caller, route.path, &how, &folder,
                                &status);
        while (route_retry(&route, r));
        return r < 0 ? r : source_file_sync(folder, data_only);
}

static void on_fsyncdir(fuse_req_t request, fuse_ino_t id, int data_only,
                        struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, NULL))
                call_leave(&call, sync_folder(&call, data_only));
}

void write_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->write = on_write;
        operations->fallocate = on_fallocate;
        operations->copy_file_range = on_copy_file_range;
        operations->flush = on_flush;
        operations->fsync = on_fsync;
        operations->fsyncdir = on_fsyncdir;
}
