/* What can be asked of a node without opening it. */
#include "attributes.h"

#include "lookup.h"
#include "operations.h"
#include "origin.h"
#include "release.h"

static int answer(struct call *call, const struct stat *status, int64_t valid_ns)
{
        fuse_reply_attr(call->request, status, timeout_seconds(valid_ns));
        return ANSWERED;
}

static int observe_and_answer(struct call *call, const struct attributes *attributes)
{
        pthread_mutex_lock(&call->tables->mutex);
        node_observe(call->node, &attributes->status);
        pthread_mutex_unlock(&call->tables->mutex);
        return answer(call, &attributes->status, attributes->valid_ns);
}

/* Gives -ESTALE, with the attributes, if the name is another file's now. */
static int stat_by_name(struct call *call, struct caller *caller, bool only_trusted,
                        struct attributes *attributes)
{
        struct metadata *metadata = call->filesystem->metadata;
        struct route route;

        attributes->status.st_mode = 0;
        int r = route_begin(&route, call->filesystem, call->file, NULL);
        if (r < 0)
                return r;
        if (only_trusted && (route.dead || !metadata_trusts(metadata, route.path)))
                return -ENODATA;
        do {
                r = metadata_stat(metadata, caller, route.path, 0, attributes);
                if (r < 0)
                        attributes->status.st_mode = 0;
                else if (!route_reached(&route, &attributes->status))
                        r = -ESTALE;
        } while (route_retry(&route, r));
        return r;
}

static int stat_unopened(struct call *call)
{
        struct attributes attributes;

        int r = stat_by_name(call, &call->caller, false, &attributes);
        if (r == 0)
                return observe_and_answer(call, &attributes);
        /* The kernel would try again after ESTALE, but only once, and a name that is being
         * replaced over and over can lose twice. */
        if (r == -ESTALE && call->file->type == S_IFREG && S_ISREG(attributes.status.st_mode)) {
                pthread_mutex_lock(&call->tables->mutex);
                call->node->flags |= NODE_RETIRED;
                pthread_mutex_unlock(&call->tables->mutex);
                return answer(call, &attributes.status, 0);
        }
        /* So can one that is being removed. The kernel has let go of a name that we have. */
        AUTO_LOCK_TABLES(call->filesystem);
        return r == -ENOENT && file_is_named(call->tables, call->file) ? -ESTALE : r;
}

/* Whether the open node may be given this status, which is of its inode. If it may not, its
 * handles keep the version that they have. */
static bool accept_status(struct call *call, struct handle *handle, const struct stat *status,
                          bool by_descriptor)
{
        struct node *node = call->node;

        AUTO_LOCK_TABLES(call->filesystem);
        struct version told = node_version(call->tables, node);
        struct version seen = version_of(status);
        /* A handle that has once followed a change follows them all. */
        bool ours = node->writers || (node->flags & (NODE_WRITTEN | NODE_MIRRORED)) ||
                    (handle->record->flags & HANDLE_BYPASS);

        if (S_ISREG(status->st_mode) && !ours && !version_same_but_ctime(&told, &seen)) {
                if (handle->record->backing_id || !by_descriptor) {
                        node->flags |= NODE_RETIRED;
                        return false;
                }
                /* Another node has changed it in place, as when a log grows. */
                for (struct handle *each = node_first_handle(call->tables, node); each;
                     each = each->next)
                        each->record->flags |= HANDLE_BYPASS;
        }
        node_observe(node, status);
        return true;
}

/* Returns how much longer it is good for, which is not positive if it is out of date. */
static int64_t recall(struct call *call, struct handle *handle, struct stat *status)
{
        AUTO_LOCK_TABLES(call->filesystem);
        *status = handle->record->status;
        if (call->node->writers || (handle->record->flags & HANDLE_BYPASS) ||
            handle->status_changes != call->filesystem->changes)
                return 0;
        return handle->status_expiry_ns - clock_monotonic_ns();
}

/* For whoever has the file open, once a closed folder keeps them from its name. */
static int stat_as_daemon(struct call *call, struct attributes *attributes)
{
        struct caller daemon = caller_of_daemon();
        int r = stat_by_name(call, &daemon, false, attributes);

        caller_clear(&daemon);
        return r;
}

/* An open file has attributes whatever has become of its name. */
static int stat_opened(struct call *call, struct handle *handle)
{
        struct attributes attributes;
        struct stat remembered;

        /* Each read by passthrough makes the kernel ask again, for the sake of atime. */
        int64_t left_ns = recall(call, handle, &remembered);
        if (left_ns > 0)
                return answer(call, &remembered, left_ns);

        AUTO_SOURCE_FILE struct source_file *file = origin_peek(call->filesystem, handle);
        int r = stat_by_name(call, &call->caller, file != NULL, &attributes);
        if (r == -EACCES && !file && origin_is_callers(call))
                r = stat_as_daemon(call, &attributes);
        bool by_descriptor = r < 0 && file;
        if (by_descriptor) {
                attributes.valid_ns = SECOND_NS;
                r = source_file_stat(file, &attributes.status);
                if (r < 0 && handle_writes(handle))
                        return r;
        }
        if (r < 0 || !accept_status(call, handle, &attributes.status, by_descriptor))
                return answer(call, &remembered, 0);
        return answer(call, &attributes.status, attributes.valid_ns);
}

int attributes_answer(struct call *call)
{
        struct handle *handle = origin_pick_handle(call->filesystem, call->node);
        int r = handle ? stat_opened(call, handle) : stat_unopened(call);

        release_reference(call->filesystem, handle);
        return r;
}

static void on_getattr(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, NULL))
                call_leave(&call, attributes_answer(&call));
}

static int check_access(struct call *call, int mask)
{
        struct route route;

        int r = route_begin(&route, call->filesystem, call->file, NULL);
        if (r < 0)
                return r;
        do
                r = metadata_access(call->filesystem->metadata, &call->caller, route.path, mask,
                                    NULL);
        while (route_retry(&route, r));
        return r;
}

static void on_access(fuse_req_t request, fuse_ino_t id, int mask)
{
        struct call call;

        if (call_enter(&call, request, id, NULL))
                call_leave(&call, check_access(&call, mask));
}

static int read_link(struct call *call)
{
        char text[PATH_MAX];
        struct route route;

        int r = route_begin(&route, call->filesystem, call->file, NULL);
        if (r < 0)
                return r;
        do
                r = metadata_readlink(call->filesystem->metadata, &call->caller, route.path, 0,
                                      text, sizeof(text));
        while (route_retry(&route, r));
        if (r < 0) /* If the name is no symlink any more, the kernel must look again. */
                return r == -EINVAL ? -ESTALE : r;
        fuse_reply_readlink(call->request, text);
        return ANSWERED;
}

static void on_readlink(fuse_req_t request, fuse_ino_t id)
{
        struct call call;

        if (call_enter(&call, request, id, NULL))
                call_leave(&call, read_link(&call));
}

static void on_statfs(fuse_req_t request, fuse_ino_t id)
{
        struct filesystem *filesystem = fuse_req_userdata(request);
        struct statvfs status = {0};

        int r = metadata_statfs(filesystem->metadata, &status);
        if (r < 0)
                fuse_reply_err(request, -r);
        else
                fuse_reply_statfs(request, &status);
}

/* Python asks every file that it opens whether it is a terminal. */
static void on_ioctl(fuse_req_t request, fuse_ino_t id, unsigned command, void *argument,
                     struct fuse_file_info *info, unsigned flags, const void *in, size_t in_bytes,
                     size_t out_bytes)
{
        fuse_reply_err(request, ENOTTY);
}

void attributes_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->getattr = on_getattr;
        operations->access = on_access;
        operations->readlink = on_readlink;
        operations->statfs = on_statfs;
        operations->ioctl = on_ioctl;
}
