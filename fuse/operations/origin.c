#include "origin.h"

#include "base/descriptors.h"
#include "release.h"
#include "route.h"

bool origin_is_affordable(struct filesystem *filesystem)
{
        return source_open_files(filesystem->source) < descriptors_limit() / 2;
}

struct source_file *origin_peek(struct filesystem *filesystem, struct handle *handle)
{
        AUTO_LOCK_TABLES(filesystem);
        return handle->file ? source_file_ref(handle->file) : NULL;
}

static bool is_handles_file(struct filesystem *filesystem, struct handle *handle,
                            const struct stat *status, bool privileged)
{
        AUTO_LOCK_TABLES(filesystem);
        struct version opened = version_of(&handle->record->status);
        struct version found = version_of(status);

        /* The inode number alone may have gone to a new file, which the opener may have no right to
         * read. It has to do for a file that has changed, but not with the daemon's rights. */
        if ((handle->record->flags & HANDLE_BYPASS) && !privileged)
                return opened.inode == found.inode;
        return version_same_but_ctime(&opened, &found);
}

static int open_path(struct filesystem *filesystem, struct handle *handle, const char *path,
                     struct source_file **file)
{
        const struct caller *opener = &handle->opener;
        struct caller caller = *opener;
        struct source_opening opening = {.flags = O_RDONLY};
        AUTO_SOURCE_FILE struct source_file *opened = NULL;
        struct stat status;

        int r = source_open(filesystem->source, &caller, path, &opening, &opened, &status);
        if (!opener->groups_known)
                caller_clear(&caller);
        bool privileged = r == -EACCES;
        if (privileged) {
                /* The open was allowed, and a later chmod does not take that back. */
                caller = caller_of_daemon();
                r = source_open(filesystem->source, &caller, path, &opening, &opened, &status);
                caller_clear(&caller);
        }
        if (r < 0)
                return r;
        if (!is_handles_file(filesystem, handle, &status, privileged))
                return -ESTALE;
        *file = take_pointer(&opened);
        return 0;
}

static int open_by_name(struct filesystem *filesystem, struct handle *handle,
                        struct source_file **file)
{
        struct tables *tables = &filesystem->tables;
        struct route route;

        pthread_mutex_lock(&tables->mutex);
        struct file *named = handle->node ? file_hold(file_at(tables, handle->node->file)) : NULL;
        pthread_mutex_unlock(&tables->mutex);
        if (!named)
                return -EBADF;

        int r = route_begin(&route, filesystem, named, NULL);
        if (r == 0) {
                do
                        r = open_path(filesystem, handle, route.path, file);
                while (route_retry(&route, r));
                if (r == -ENOENT || r == -ESTALE)
                        metadata_forget(filesystem->metadata, route.path, false);
        }

        AUTO_LOCK_TABLES(filesystem);
        file_release(tables, named);
        return r == -ENOENT || r == -ENOTDIR ? -ESTALE : r;
}

/* Puts *file in the handle if that still has the expected one. Returns the reference to drop. */
static struct source_file *install(struct filesystem *filesystem, struct handle *handle,
                                   struct source_file *expected, struct source_file **file)
{
        AUTO_LOCK_TABLES(filesystem);
        struct source_file *loser = handle->file;

        if (handle->file == expected) {
                handle->file = source_file_ref(*file);
                handle->record->fd = source_file_fd(*file);
                return loser;
        }
        if (!handle->file)
                return NULL;
        loser = *file;
        *file = source_file_ref(handle->file);
        return loser;
}

int origin_get(struct filesystem *filesystem, struct handle *handle, bool keep,
               struct source_file **file)
{
        *file = origin_peek(filesystem, handle);
        if (*file)
                return 0;

        int r = open_by_name(filesystem, handle, file);
        if (r < 0) {
                /* Whoever took the name away has anchored the handle first. */
                *file = origin_peek(filesystem, handle);
                return *file ? 0 : r;
        }
        if (keep || origin_is_affordable(filesystem))
                source_file_unref(install(filesystem, handle, NULL, file));
        return 0;
}

int origin_renew(struct filesystem *filesystem, struct handle *handle, struct source_file **file)
{
        AUTO_SOURCE_FILE struct source_file *stale = take_pointer(file);

        if (handle_writes(handle))
                return -ESTALE;

        int r = open_by_name(filesystem, handle, file);
        if (r == 0)
                source_file_unref(install(filesystem, handle, stale, file));
        return r;
}

struct handle *origin_pick_handle(struct filesystem *filesystem, struct node *node)
{
        AUTO_LOCK_TABLES(filesystem);
        struct handle *picked = node_first_handle(&filesystem->tables, node);

        for (struct handle *handle = picked; handle && !picked->file; handle = handle->next)
                if (handle->file)
                        picked = handle;
        if (picked)
                picked->references++;
        return picked;
}

bool origin_is_callers(struct call *call)
{
        AUTO_LOCK_TABLES(call->filesystem);
        for (struct handle *each = NULL; (each = file_step_handle(call->tables, call->file, each));)
                if (each->record->uid == call->caller.uid)
                        return true;
        return false;
}

static struct handle *pick_unanchored(struct filesystem *filesystem, struct file *file,
                                      uint32_t after_serial)
{
        AUTO_LOCK_TABLES(filesystem);
        struct handle *picked = NULL;

        for (struct handle *each = NULL;
             (each = file_step_handle(&filesystem->tables, file, each));)
                if (!each->file && each->record->serial > after_serial &&
                    (!picked || each->record->serial < picked->record->serial))
                        picked = each;
        if (picked)
                picked->references++;
        return picked;
}

void origin_anchor(struct filesystem *filesystem, struct file *file)
{
        uint32_t serial = 0;

        if (file->type != S_IFREG)
                return;
        for (struct handle *handle; (handle = pick_unanchored(filesystem, file, serial));) {
                AUTO_SOURCE_FILE struct source_file *opened = NULL;

                /* One that cannot be anchored still has what is cached. */
                (void)origin_get(filesystem, handle, true, &opened);
                serial = handle->record->serial;
                release_reference(filesystem, handle);
        }
}
