/* access() for a caller. The classic call goes by the real uid, which is the daemon's. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "call.h"
#include "resolve.h"

static int try_open(struct call *call, const char *path, int flags)
{
        AUTO_CLOSE int fd = openat(call->fd, path, flags);

        return call_status(call, fd);
}

static int check_mode(const struct stat *status, struct caller *caller, int mask)
{
        unsigned granted = status->st_mode;

        if (status->st_uid == caller->uid)
                granted >>= 6;
        else if (caller_in_group(caller, status->st_gid))
                granted >>= 3;
        return (unsigned)mask & ~granted ? -EACCES : 0;
}

/* Before Linux 5.8. Reading and searching guard cached data, so they are really tried. The rest is
 * judged by the mode; the source still checks each write when it is made. */
static int check_by_trying(struct call *call, struct caller *caller, int mask)
{
        struct stat status;
        int result = call_status(call, fstat(call->fd, &status));

        if (result == 0 && mask & R_OK && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) {
                result = try_open(call, resolve_descriptor(call->fd).text, O_RDONLY);
                mask &= ~R_OK;
        }
        if (result == 0 && mask & X_OK && S_ISDIR(status.st_mode)) {
                result = try_open(call, ".", O_PATH);
                mask &= ~X_OK;
        }
        return result < 0 ? result : check_mode(&status, caller, mask);
}

/* A sandbox may refuse it with any error, but only the real call finds fault with the mask. */
static bool has_faccessat2(void)
{
        return syscall(SYS_faccessat2, AT_FDCWD, "", -1, 0) < 0 && errno == EINVAL;
}

int source_access(struct source *source, struct caller *caller, struct source_target target,
                  int mask)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, caller, target);

        if (result < 0)
                return result;
        result = call_status(
                &call, (int)syscall(SYS_faccessat2, call.fd, "", mask, AT_EACCESS | AT_EMPTY_PATH));
        if ((result != -ENOSYS && result != -EPERM) || has_faccessat2())
                return result;
        if (call.disguise.user)
                return check_by_trying(&call, caller, mask);
        return call_status(&call, access(resolve_descriptor(call.fd).text, mask));
}
