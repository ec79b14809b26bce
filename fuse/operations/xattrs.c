/* Reading extended attributes. */
#include <linux/limits.h>

#include "operations.h"
#include "origin.h"
#include "route.h"

struct query {
        const char *name; /* NULL lists them */
        char *buffer;
        size_t size;
};

static ssize_t ask_by_name(struct call *call, const struct query *query)
{
        struct metadata *metadata = call->filesystem->metadata;
        struct route route;

        ssize_t r = route_begin(&route, call->filesystem, call->file, NULL);
        if (r < 0)
                return r;
        do {
                if (route.dead && call->handle)
                        return -ESTALE;
                r = query->name ? metadata_getxattr(metadata, &call->caller, route.path,
                                                    query->name, query->buffer, query->size)
                                : metadata_listxattr(metadata, &call->caller, route.path,
                                                     query->buffer, query->size);
        } while (route_retry(&route, r));
        return r;
}

static ssize_t ask(struct call *call, const struct query *query)
{
        struct source *source = call->filesystem->source;

        call->handle = origin_pick_handle(call->filesystem, call->node);
        ssize_t r = ask_by_name(call, query);
        if (!call->handle || (r != -ENOENT && r != -ESTALE && r != -EACCES))
                return r;

        /* A closed folder does not keep the file's holder out. */
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        if (r != -EACCES)
                file = origin_peek(call->filesystem, call->handle);
        else if (call->file->type == S_IFREG && origin_is_callers(call))
                (void)origin_get(call->filesystem, call->handle, false, &file);
        if (!file)
                return r;
        struct source_target target = {.file = file};
        return query->name ? source_getxattr(source, &call->caller, target, query->name,
                                             query->buffer, query->size)
                           : source_listxattr(source, &call->caller, target, query->buffer,
                                              query->size);
}

static int answer(struct call *call, const char *name, size_t size)
{
        size = MIN(size, XATTR_SIZE_MAX);
        AUTO_FREE char *buffer = size ? malloc(size) : NULL;
        if (size && !buffer)
                return -ENOMEM;

        ssize_t r = ask(call, &(struct query){name, buffer, size});
        if (r < 0)
                return (int)r;
        if (size)
                fuse_reply_buf(call->request, buffer, (size_t)r);
        else
                fuse_reply_xattr(call->request, (size_t)r);
        return ANSWERED;
}

static void on_getxattr(fuse_req_t request, fuse_ino_t id, const char *name, size_t size)
{
        struct call call;

        if (call_enter(&call, request, id, NULL))
                call_leave(&call, answer(&call, name, size));
}

static void on_listxattr(fuse_req_t request, fuse_ino_t id, size_t size)
{
        on_getxattr(request, id, NULL, size);
}

void xattrs_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->getxattr = on_getxattr;
        operations->listxattr = on_listxattr;
}
