/* Reads that the daemon serves. */
#include "cache/governor.h"
#include "operations.h"
#include "origin.h"
#include "route.h"

static void deliver(void *request, const void *data, size_t length)
{
        fuse_reply_buf(request, data, length);
}

/* A handle has no copy after a restart, or if its file had not settled when it was opened. */
static void attach_late(struct call *call)
{
        struct handle *handle = call->handle;
        struct copies *copies = call->filesystem->copies;
        struct route route;

        pthread_mutex_lock(&call->tables->mutex);
        struct stat status = handle->record->status;
        struct version version = version_of(&status);
        bool current = !(call->node->flags & NODE_RETIRED);
        pthread_mutex_unlock(&call->tables->mutex);

        AUTO_COPY struct copy *copy = copies_find(copies, &version);
        if (!copy && current && route_begin(&route, call->filesystem, call->file, NULL) == 0 &&
            !route.dead)
                copy = governor_attach(call->filesystem->cache->governor, &call->caller, route.path,
                                       &status, ATTACH_AGAIN);

        AUTO_LOCK_TABLES(call->filesystem);
        handle->next_attach_ns = clock_monotonic_ns() + SECOND_NS;
        if (!handle->copy)
                handle->copy = take_pointer(&copy);
}

/* Returns whether the handle should ask for a copy first. */
static bool prepare(struct call *call, struct copy_read *read)
{
        struct handle *handle = call->handle;
        AUTO_LOCK_TABLES(call->filesystem);
        bool bypass = handle->record->flags & HANDLE_BYPASS;

        handle_confirm_pages(call->tables, handle);
        /* The handle's copy, once set, is there as long as the handle. */
        read->copy = bypass ? NULL : handle->copy;
        if (!read->file && handle->file)
                read->file = source_file_ref(handle->file);
        return !bypass && !handle->copy && clock_monotonic_ns() >= handle->next_attach_ns;
}

static int read_file(struct call *call, size_t size, off_t offset)
{
        struct filesystem *filesystem = call->filesystem;
        struct copy_read read = {
                .stream = &call->handle->stream,
                .offset = (uint64_t)offset,
                .length = size,
                .deliver = deliver,
                .context = call->request,
                .usage = filesystem->cache->usage,
                .account = &call->handle->record->account,
        };

        if (prepare(call, &read)) {
                attach_late(call);
                prepare(call, &read);
        }

        int r = copies_read(filesystem->copies, &read);
        if (r == -ENODATA && !read.file) {
                r = origin_get(filesystem, call->handle, false, &read.file);
                if (r == 0)
                        r = copies_read(filesystem->copies, &read);
        }
        if (r == -ESTALE && read.file && origin_renew(filesystem, call->handle, &read.file) == 0)
                r = copies_read(filesystem->copies, &read);
        source_file_unref(read.file);
        return r < 0 ? r : ANSWERED;
}

static void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                    struct fuse_file_info *info)
{
        int64_t started_ns = clock_monotonic_ns();
        struct call call;

        if (!call_enter(&call, request, id, info))
                return;
        call_leave(&call, read_file(&call, size, offset));
        latency_record(&call.filesystem->cache->counters->latencies[LATENCY_READ],
                       clock_monotonic_ns() - started_ns);
}

/* A file may always be said to have no holes, which needs no call on the source. */
static off_t seek_without_holes(const struct stat *status, off_t offset, int whence)
{
        if (offset < 0 || offset >= status->st_size)
                return -ENXIO;
        return whence == SEEK_DATA ? offset : status->st_size;
}

static int seek_file(struct call *call, off_t offset, int whence)
{
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        off_t found = 0;

        pthread_mutex_lock(&call->tables->mutex);
        struct stat status = call->handle->record->status;
        bool changed = call->handle->record->flags & HANDLE_BYPASS;
        bool dense = status.st_blocks * DEV_BSIZE >= status.st_size && !call->handle->file;
        pthread_mutex_unlock(&call->tables->mutex);

        int r = dense && !changed ? -ENODATA
                                  : origin_get(call->filesystem, call->handle, false, &file);
        if (r == 0)
                found = source_file_seek(file, offset, whence);
        else
                found = changed ? r : seek_without_holes(&status, offset, whence);
        if (found < 0)
                return (int)found;
        fuse_reply_lseek(call->request, found);
        return ANSWERED;
}

static void on_lseek(fuse_req_t request, fuse_ino_t id, off_t offset, int whence,
                     struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, seek_file(&call, offset, whence));
}

void read_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->read = on_read;
        operations->lseek = on_lseek;
}
