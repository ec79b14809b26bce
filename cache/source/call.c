#include "call.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "resolve.h"

static int note_result(struct call *call, int result)
{
        /* From our mount, a dead FUSE source's ENOTCONN would read as the death of emberfs. */
        if (result == -ENOTCONN)
                result = -EHOSTDOWN;
        if (result == -EHOSTDOWN || result == -EHOSTUNREACH || result == -ETIMEDOUT)
                call->unreachable = true;
        if (call->root && result == -ESTALE)
                anchor_doubt_root(call->source->anchor);
        return result;
}

int call_error(struct call *call)
{
        int error = errno;

        (void)note_result(call, -error);
        return error == ENOTCONN ? -EHOSTDOWN : -MAX(error, 1);
}

void call_begin_watch(struct call *call, struct source *source)
{
        call->source = source;
        call->started_ns = clock_monotonic_ns();
        call->watch_slot = watch_begin(&source->watch, call->started_ns);
}

static int begin_counted(struct call *call, struct caller *caller)
{
        counter_add(call->source->counters, COUNTER_SOURCE_META_OPS, 1);
        return identity_assume(&call->source->identity, caller, &call->disguise);
}

static void aim_at_file(struct call *call, struct source_file *file)
{
        call_begin_watch(call, file->source);
        call->file = file;
        call->fd = file->fd;
}

int call_begin(struct call *call, struct source *source, struct caller *caller)
{
        call_begin_watch(call, source);

        int result = anchor_get_root(source->anchor, &call->root);
        return result < 0 ? note_result(call, result) : begin_counted(call, caller);
}

int call_begin_on(struct call *call, struct source *source, struct caller *caller,
                  struct source_target target)
{
        if (target.file) {
                aim_at_file(call, target.file);
                return begin_counted(call, caller);
        }

        int result = call_begin(call, source, caller);
        if (result < 0)
                return result;
        call->fd = call_open(call, target.path, O_PATH, 0);
        call->owns_fd = call->fd >= 0;
        return MIN(call->fd, 0);
}

int call_begin_transfer(struct call *call, struct source_file *file)
{
        aim_at_file(call, file);
        call->is_transfer = true;
        return identity_assume(&file->source->identity, &file->opener, &call->disguise);
}

int call_begin_as_opener(struct call *call, struct source_file *file)
{
        aim_at_file(call, file);
        return begin_counted(call, &file->opener);
}

void call_end(struct call *call)
{
        if (!call->source)
                return;
        if (call->owns_fd)
                close(call->fd);
        identity_restore(&call->source->identity, &call->disguise);
        anchor_put_root(call->root);

        int64_t now_ns = clock_monotonic_ns();
        enum latency_kind kind = call->is_transfer ? LATENCY_SOURCE_DATA : LATENCY_SOURCE_METADATA;
        watch_end(&call->source->watch, call->watch_slot, call->unreachable, now_ns);
        latency_record(&call->source->counters->latencies[kind], now_ns - call->started_ns);
}

int call_open(struct call *call, const char *path, int flags, mode_t mode)
{
        int result = anchor_check_path(call->source->anchor, path);

        if (result < 0)
                return result;
        result = note_result(call, resolve_open(call->root->fd, path, flags, mode));
        return result == -ELOOP ? -ESTALE : result;
}

int call_open_parent(struct call *call, const char *path)
{
        char parent[PATH_BYTES];

        if (!path_is_valid(path))
                return -EINVAL;
        if (!path[1])
                return -EBUSY;
        path_parent(parent, path);

        /* Without O_DIRECTORY, a symlink here would be opened itself rather than refused. */
        return call_open(call, parent, O_PATH | O_DIRECTORY, 0);
}

int call_stat(struct call *call, int fd, struct stat *status, uint64_t *tag)
{
        uint64_t found = 0;
        int result = call_status(call, fstat(fd, status));

        if (result < 0)
                return result;
        if (call->file)
                found = status->st_ino ^ call->file->inode;
        else
                result = anchor_inode_tag(call->source->anchor, call->root, fd, status->st_dev,
                                          &found);
        status->st_ino ^= found;
        if (tag)
                *tag = found;
        return result;
}
