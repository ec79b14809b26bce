/* Making names. The kernel has just found the name free, and holds its folder's lock. So if a
 * request that runs again finds it taken by just what it would make, an earlier worker made it. */
#include <string.h>

#include "cache/source_change.h"
#include "change.h"
#include "lookup.h"
#include "modification.h"
#include "opening.h"
#include "operations.h"
#include "release.h"
#include "vanished.h"

/* What a name holds straight after it is made. */
struct fresh {
        mode_t type;
        off_t size_bytes; /* of anything but a folder or a new link */
        uint64_t inode;   /* of a new link, else 0 */
};

static bool made_already(struct call *call, const char *path, int result, struct fresh fresh)
{
        struct stat status;

        if (result != -EEXIST || !request_is_replayed() ||
            source_stat(call->filesystem->source, &call->caller,
                        (struct source_target){.path = path}, &status) < 0)
                return false;
        if (fresh.inode)
                return status.st_ino == fresh.inode;
        return (status.st_mode & S_IFMT) == fresh.type &&
               (fresh.type == S_IFDIR || status.st_size == fresh.size_bytes);
}

static int make(struct call *call, const char *name, struct source_creation creation)
{
        struct fresh fresh = {.type = creation.mode & S_IFMT,
                              .size_bytes =
                                      creation.link_text ? (off_t)strlen(creation.link_text) : 0};
        struct change change;
        struct route route;

        creation.umask = fuse_req_ctx(call->request)->umask;
        int r = change_check_possible(call);
        if (r == 0)
                r = route_begin(&route, call->filesystem, call->file, name);
        if (r < 0)
                return r;
        do {
                change_begin(&change, call, NULL, route.path, METADATA_NAME);
                r = source_make(call->filesystem->source, &call->caller, route.path, &creation);
                if (made_already(call, route.path, r, fresh))
                        r = 0;
                change_end(&change, r, route.path);
        } while (route_retry(&route, r));
        return r < 0 ? r : lookup_answer(call, name);
}

static void run_make(fuse_req_t request, fuse_ino_t parent, const char *name,
                     struct source_creation creation)
{
        struct call call;

        if (call_enter(&call, request, parent, NULL))
                call_leave(&call, make(&call, name, creation));
}

static void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                     dev_t device)
{
        run_make(request, parent, name, (struct source_creation){.mode = mode, .device = device});
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
        run_make(request, parent, name, (struct source_creation){.mode = S_IFDIR | mode});
}

static void on_symlink(fuse_req_t request, const char *text, fuse_ino_t parent, const char *name)
{
        run_make(request, parent, name,
                 (struct source_creation){.mode = S_IFLNK | ACCESSPERMS, .link_text = text});
}

static int link_once(struct call *call, const struct route *from, const struct route *to)
{
        struct change existing, added;

        int r = change_check_possible(call);
        if (r < 0)
                return r;
        change_begin(&existing, call, from->file, from->path, METADATA_ATTRIBUTES);
        change_begin(&added, call, NULL, to->path, METADATA_NAME);
        r = source_link(call->filesystem->source, &call->caller,
                        (struct source_target){.path = from->path}, to->path);
        if (made_already(call, to->path, r, (struct fresh){.inode = from->file->inode}))
                r = 0;
        change_end(&added, r, to->path);
        change_end(&existing, r, from->path);
        return r;
}

static int link_file(struct call *call, fuse_ino_t id, const char *name)
{
        struct file *file = call_hold_file(call, id);
        struct route from, to;

        int r = file ? route_begin(&from, call->filesystem, file, NULL) : -ESTALE;
        if (r == 0)
                r = route_begin(&to, call->filesystem, call->file, name);
        if (r == 0)
                do
                        r = link_once(call, &from, &to);
                while (route_retry(&from, r) || route_retry(&to, r));
        call_release_file(call, file);
        return r < 0 ? r : lookup_answer(call, name);
}

static void on_link(fuse_req_t request, fuse_ino_t id, fuse_ino_t parent, const char *name)
{
        struct call call;

        if (call_enter(&call, request, parent, NULL))
                call_leave(&call, link_file(&call, id, name));
}

/* Its creator may write a new file whatever its mode, but an earlier worker used up that open. */
static int reopen_created(struct call *call, const char *path, const struct source_opening *how,
                          struct source_file **file, struct stat *status)
{
        struct source *source = call->filesystem->source;
        struct source_target target = {.path = path};

        if (source_stat(source, &call->caller, target, status) < 0 || !S_ISREG(status->st_mode) ||
            status->st_size > 0)
                return -EACCES;

        mode_t mode = status->st_mode & ALLPERMS;
        if (source_chmod(source, &call->caller, target, mode | S_IRUSR | S_IWUSR) < 0)
                return -EACCES;
        int r = source_open(source, &call->caller, path, how, file, status);
        (void)source_chmod(source, &call->caller, target, mode);
        status->st_mode = S_IFREG | mode;
        return r;
}

static int create_once(struct opening *opening, const struct source_opening *how)
{
        struct call *call = opening->call;
        const char *path = opening->route.path;
        struct source_opening again = *how;
        struct source_file *file = NULL;
        struct change change;
        struct stat status;

        int r = change_check_possible(call);
        if (r < 0)
                return r;
        change_begin(&change, call, NULL, path, METADATA_NAME);
        r = source_open(call->filesystem->source, &call->caller, path, how, &file, &status);
        if (made_already(call, path, r, (struct fresh){.type = S_IFREG})) {
                again.flags &= ~O_EXCL;
                r = source_open(call->filesystem->source, &call->caller, path, &again, &file,
                                &status);
        }
        if (r == -EACCES && request_is_replayed())
                r = reopen_created(call, path, &again, &file, &status);
        if (r == 0)
                opening_take_file(opening, file, &status);
        change_end(&change, r, path);
        return r;
}

/* Another node made the file after the kernel's lookup, and the kernel takes it for a new one. */
static int truncate_existing(struct call *call, struct handle *handle)
{
        struct call on_file = *call;

        pthread_mutex_lock(&call->tables->mutex);
        on_file.node = handle->node;
        on_file.file = file_at(call->tables, handle->node->file);
        pthread_mutex_unlock(&call->tables->mutex);

        modification_prepare_handle(&on_file, handle);
        int r = source_truncate(call->filesystem->source, &call->caller,
                                (struct source_target){.file = handle->file}, 0);
        if (r < 0)
                return r;
        modification_spread(&on_file, &(struct modification){.resized = true});
        AUTO_LOCK_TABLES(call->filesystem);
        handle->record->status.st_size = 0;
        return 0;
}

static int answer_created(struct call *call, struct handle *handle, struct fuse_file_info *info)
{
        struct fuse_entry_param entry;
        int r = 0;

        if ((info->flags & O_TRUNC) && handle->record->status.st_size > 0)
                r = truncate_existing(call, handle);
        if (r < 0) {
                release_handle(call->filesystem, handle);
                return r;
        }

        pthread_mutex_lock(&call->tables->mutex);
        struct open_reply reply = opening_describe(call->tables, handle);
        lookup_describe(
                call, handle->node,
                &(struct attributes){.status = handle->record->status, .valid_ns = SECOND_NS},
                &entry);
        pthread_mutex_unlock(&call->tables->mutex);

        info->fh = reply.handle;
        info->direct_io = reply.direct_io;
        if (fuse_reply_create(call->request, &entry, info) < 0) {
                release_handle(call->filesystem, handle);
                lookup_undo(call->filesystem, entry.ino);
        }
        return ANSWERED;
}

static struct handle *find_earlier_handle(struct call *call)
{
        if (!request_is_replayed())
                return NULL;
        AUTO_LOCK_TABLES(call->filesystem);
        return handles_find_request(call->tables, request_unique());
}

static int create_file(struct call *call, const char *name, mode_t mode,
                       struct fuse_file_info *info)
{
        struct source_opening how = {.flags = info->flags | O_CREAT,
                                     .mode = mode & ALLPERMS,
                                     .umask = fuse_req_ctx(call->request)->umask};
        struct handle *earlier = find_earlier_handle(call);
        struct opening opening;

        vanished_end(call);
        if (earlier)
                return answer_created(call, earlier, info);

        int r = opening_begin(&opening, call, info->flags);
        if (r < 0)
                return r;
        r = route_begin(&opening.route, call->filesystem, call->file, name);
        if (r == 0)
                do
                        r = create_once(&opening, &how);
                while (route_retry(&opening.route, r));
        if (r == 0)
                r = opening_place(&opening, PLACE_NEW);
        if (r == 0)
                r = answer_created(call, take_pointer(&opening.handle), info);
        opening_end(&opening);
        return r;
}

static void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, parent, NULL))
                call_leave(&call, create_file(&call, name, mode, info));
}

void create_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->mknod = on_mknod;
        operations->mkdir = on_mkdir;
        operations->symlink = on_symlink;
        operations->link = on_link;
        operations->create = on_create;
}
