/* Changes of names and attributes. */
#include "cache/source_change.h"

#include <stdio.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "call.h"
#include "resolve.h"

/* Begins a call whose target is the folder that holds the path. */
static int begin_in_parent(struct call *call, struct source *source, struct caller *caller,
                           const char *path)
{
        int result = call_begin(call, source, caller);

        if (result < 0)
                return result;
        call->fd = call_open_parent(call, path);
        call->owns_fd = call->fd >= 0;
        return MIN(call->fd, 0);
}

int source_make(struct source *source, struct caller *caller, const char *path,
                const struct source_creation *creation)
{
        AUTO_CALL struct call call = {0};
        const char *name = path_name(path);
        mode_t mode = creation->mode;
        int result = begin_in_parent(&call, source, caller, path);

        if (result < 0)
                return result;
        if (S_ISLNK(mode))
                return call_status(&call, symlinkat(creation->link_text, call.fd, name));

        int previous = identity_set_umask(creation->umask, &mode);
        result = call_status(&call, S_ISDIR(mode) ? mkdirat(call.fd, name, mode & ALLPERMS)
                                                  : mknodat(call.fd, name, mode, creation->device));
        identity_reset_umask(previous);
        return result;
}

int source_link(struct source *source, struct caller *caller, struct source_target existing,
                const char *path)
{
        AUTO_CALL struct call call = {0};
        AUTO_CLOSE int named = -1;
        int result = begin_in_parent(&call, source, caller, path);

        if (result < 0)
                return result;
        if (!existing.file) {
                named = call_open(&call, existing.path, O_PATH, 0);
                if (named < 0)
                        return named;
        }

        struct descriptor_path from = resolve_descriptor(existing.file ? existing.file->fd : named);
        return call_status(
                &call, linkat(AT_FDCWD, from.text, call.fd, path_name(path), AT_SYMLINK_FOLLOW));
}

int source_remove(struct source *source, struct caller *caller, const char *path, int flags)
{
        AUTO_CALL struct call call = {0};
        int result = begin_in_parent(&call, source, caller, path);

        return result < 0 ? result : call_status(&call, unlinkat(call.fd, path_name(path), flags));
}

int source_rename(struct source *source, struct caller *caller, const char *from, const char *to,
                  unsigned flags)
{
        AUTO_CALL struct call call = {0};
        int result = begin_in_parent(&call, source, caller, from);

        if (result < 0)
                return result;

        AUTO_CLOSE int folder = call_open_parent(&call, to);
        if (folder < 0)
                return folder;
        return call_status(&call,
                           renameat2(call.fd, path_name(from), folder, path_name(to), flags));
}

int source_chmod(struct source *source, struct caller *caller, struct source_target target,
                 mode_t mode)
{
        AUTO_CALL struct call call = {0};
        struct stat status;
        int result = call_begin_on(&call, source, caller, target);

        if (result == 0)
                result = resolve_peek(call.fd, &status);
        if (result != 0)
                return result;
        /* Before Linux 6.6, some filesystems would change a symlink's own mode. */
        if (S_ISLNK(status.st_mode))
                return -EOPNOTSUPP;
        return call_status(&call, chmod(resolve_descriptor(call.fd).text, mode & ALLPERMS));
}

int source_chown(struct source *source, struct caller *caller, struct source_target target,
                 uid_t uid, gid_t gid)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, caller, target);

        if (result < 0)
                return result;
        return call_status(&call, fchownat(call.fd, "", uid, gid, AT_EMPTY_PATH));
}

int source_truncate(struct source *source, struct caller *caller, struct source_target target,
                    uint64_t size_bytes)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, caller, target);

        if (result < 0)
                return result;
        /* A writer keeps the right to truncate, whatever the mode has become. */
        if (target.file && (target.file->flags & O_ACCMODE) != O_RDONLY)
                return call_status(&call, ftruncate(call.fd, (off_t)size_bytes));
        return call_status(&call, truncate(resolve_descriptor(call.fd).text, (off_t)size_bytes));
}

int source_set_times(struct source *source, struct caller *caller, struct source_target target,
                     const struct timespec times[2])
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, caller, target);

        if (result < 0)
                return result;
        return call_status(&call, utimensat(AT_FDCWD, resolve_descriptor(call.fd).text, times, 0));
}

int source_setxattr(struct source *source, struct caller *caller, struct source_target target,
                    const char *name, const void *value, size_t size, int flags)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, caller, target);

        if (result < 0)
                return result;
        return call_status(&call,
                           setxattr(resolve_descriptor(call.fd).text, name, value, size, flags));
}

int source_removexattr(struct source *source, struct caller *caller, struct source_target target,
                       const char *name)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, caller, target);

        if (result < 0)
                return result;
        return call_status(&call, removexattr(resolve_descriptor(call.fd).text, name));
}
