#include "call.h"

#include "release.h"

bool call_enter(struct call *call, fuse_req_t request, fuse_ino_t id,
                const struct fuse_file_info *info)
{
        struct filesystem *filesystem = fuse_req_userdata(request);
        const struct fuse_ctx *context = fuse_req_ctx(request);
        struct tables *tables = &filesystem->tables;

        *call = (struct call){
                .filesystem = filesystem,
                .tables = tables,
                .request = request,
                .caller = {.uid = context->uid, .gid = context->gid, .tid = context->pid},
        };
        pthread_mutex_lock(&tables->mutex);
        call->node = slab_find(&tables->nodes, id);
        call->handle = info ? handles_find(tables, info->fh) : NULL;

        bool known = call->node && (call->handle || !info);
        if (known) {
                call->node->calls++;
                call->file = file_at(tables, call->node->file);
                if (call->handle)
                        call->handle->references++;
        }
        pthread_mutex_unlock(&tables->mutex);
        if (!known)
                fuse_reply_err(request, ESTALE);
        return known;
}

void call_leave(struct call *call, int result)
{
        /* ENOSYS would switch the operation off for the whole mount. */
        if (result != ANSWERED)
                fuse_reply_err(call->request, result == -ENOSYS ? EOPNOTSUPP : -result);
        caller_clear(&call->caller);
        release_reference(call->filesystem, call->handle);

        AUTO_LOCK_TABLES(call->filesystem);
        call->node->calls--;
        node_collect(call->tables, call->node);
}

struct file *call_hold_file(struct call *call, fuse_ino_t id)
{
        AUTO_LOCK_TABLES(call->filesystem);
        struct node *node = slab_find(&call->tables->nodes, id);

        return node ? file_hold(file_at(call->tables, node->file)) : NULL;
}

void call_release_file(struct call *call, struct file *file)
{
        AUTO_LOCK_TABLES(call->filesystem);
        file_release(call->tables, file);
}
