#include "release.h"

#include "folders.h"
#include "keeping.h"
#include "locks.h"
#include "operations.h"

#define STRAGGLER_PATIENCE_NS (2 * SECOND_NS)

void release_resources(struct filesystem *filesystem, struct handle *handle)
{
        keeping_discard(filesystem, handle);
        source_file_unref(take_pointer(&handle->file));
        /* After the close, which is when a network filesystem sends the last bytes. */
        if (handle->changing) {
                metadata_change_end(filesystem->metadata, &handle->change);
                filesystem->changes++;
        }
        if (handle->lent)
                copy_return(handle->copy);
        handle->changing = handle->lent = false;
        copy_unref(take_pointer(&handle->copy));
        folder_cursor_free(take_pointer(&handle->cursor));
        caller_clear(&handle->opener);
}

void release_reference(struct filesystem *filesystem, struct handle *handle)
{
        if (!handle)
                return;

        pthread_mutex_lock(&filesystem->tables.mutex);
        bool last = --handle->references == 0;
        /* The number is about to be reused, so a later worker must not take it for ours. */
        if (last)
                handle->record->fd = -1;
        else if (handle->references == 1 && handle->left_alone)
                pthread_cond_signal(handle->left_alone);
        pthread_mutex_unlock(&filesystem->tables.mutex);
        if (!last)
                return;

        release_resources(filesystem, handle);
        AUTO_LOCK_TABLES(filesystem);
        handle_free(&filesystem->tables, handle);
}

void release_handle(struct filesystem *filesystem, struct handle *handle)
{
        pthread_mutex_lock(&filesystem->tables.mutex);
        bool last = handle->node && handle_take_off(&filesystem->tables, handle);
        pthread_mutex_unlock(&filesystem->tables.mutex);

        locks_release_handle(filesystem, handle);
        if (last && handle->record->backing_id)
                session_backing_close(filesystem->session, handle->record->backing_id);
        release_reference(filesystem, handle);
}

/* A call lets go of its handle only after it has answered, so RELEASE can overtake it. The source
 * file must be closed when RELEASE ends: see request_await_releases(). Needs the mutex. */
static void await_answered_calls(struct filesystem *filesystem, struct handle *handle)
{
        if (!handle->file || handle->references == 1)
                return;

        int64_t deadline_ns = clock_monotonic_ns() + STRAGGLER_PATIENCE_NS;
        pthread_cond_t left_alone;

        clock_condition_init(&left_alone);
        handle->left_alone = &left_alone;
        while (handle->references > 1)
                if (!clock_condition_wait(&left_alone, &filesystem->tables.mutex, deadline_ns))
                        break;
        handle->left_alone = NULL;
        pthread_cond_destroy(&left_alone);
}

static void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
        struct filesystem *filesystem = fuse_req_userdata(request);

        pthread_mutex_lock(&filesystem->tables.mutex);
        struct handle *handle = handles_find(&filesystem->tables, info->fh);
        if (handle) {
                handle_confirm_pages(&filesystem->tables, handle);
                await_answered_calls(filesystem, handle);
        }
        pthread_mutex_unlock(&filesystem->tables.mutex);

        if (handle && info->flock_release)
                locks_release_flock(filesystem, handle);
        if (handle) {
                keeping_publish(filesystem, handle);
                release_handle(filesystem, handle);
        }
        fuse_reply_err(request, 0);
}

void release_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->release = on_release;
        operations->releasedir = on_release;
}
