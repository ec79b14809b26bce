/* umount.fuse.emberfs, which umount(8) runs. It leaves the unmounting to `umount -i`, and then
 * waits until the daemon has synced and unlocked its cache, so that the cache's disk can go next.
 */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "helper.h"

#define USAGE "umount.fuse.emberfs MOUNTPOINT [-flnrv] [-N NAMESPACE]"
/* What the keeper allows its last worker. */
#define EXIT_PATIENCE_SECONDS 120

struct invocation {
        char *mountpoint;
        const char *namespace;
        char flags[16]; /* for umount(8) */
};

static bool read_invocation(struct invocation *invocation, int count, char **arguments)
{
        int letter;

        opterr = 0;
        while ((letter = getopt(count, arguments, "-flnrvN:t:")) != -1) {
                if (letter == '?' || (letter == 1 && invocation->mountpoint))
                        return false;
                if (letter == 1)
                        invocation->mountpoint = optarg;
                else if (letter == 'N')
                        invocation->namespace = optarg;
                else if (letter != 't' && !strchr(invocation->flags, letter))
                        invocation->flags[strlen(invocation->flags)] = (char)letter;
        }
        return invocation->mountpoint && optind == count;
}

/* Negative if the keeper is dead or out of sight. */
static int open_keeper(const char *mountpoint)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        pid_t keeper = mount_table_read(&table) == 0
                               ? helper_find_keeper(mount_table_at(&table, mountpoint))
                               : 0;

        return keeper == 0 ? -1 : (int)syscall(SYS_pidfd_open, keeper, 0);
}

/* A bind mount, a container or a lazy unmount keeps the filesystem, and so the daemon. The kernel
 * tells a watch when the last of them has gone, before that unmount returns. */
static bool filesystem_has_ended(int watch_fd)
{
        struct inotify_event event;

        while (read(watch_fd, &event, sizeof(event)) == sizeof(event))
                if (event.mask & IN_UNMOUNT)
                        return true;
        return false;
}

static enum helper_exit unmount(struct invocation *invocation)
{
        char *const arguments[] = {"/bin/umount", invocation->flags, "--", invocation->mountpoint,
                                   NULL};
        AUTO_CLOSE int keeper_fd = open_keeper(invocation->mountpoint);
        AUTO_CLOSE int watch_fd = keeper_fd < 0 ? -1 : inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
        struct pollfd keeper_end = {.fd = keeper_fd, .events = POLLIN};
        int code;

        if (watch_fd >= 0)
                inotify_add_watch(watch_fd, invocation->mountpoint, IN_DELETE_SELF);
        code = helper_run(arguments);
        if (code != 0)
                return code < 0 ? HELPER_SYSTEM_ERROR : code;
        if (filesystem_has_ended(watch_fd) &&
            poll(&keeper_end, 1, EXIT_PATIENCE_SECONDS * 1000) == 0)
                log_warning("%s is unmounted, but its daemon still runs; check the cache's disk",
                            invocation->mountpoint);
        return HELPER_DONE;
}

int main(int count, char **arguments)
{
        /* -c resolves the path no second time, which would call the mount. It is for root only. */
        struct invocation invocation = {.flags = {'-', 'i', getuid() == 0 ? 'c' : '\0'}};

        if (count == 2 && (strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0))
                return puts("Usage: " USAGE) < 0;
        if (!read_invocation(&invocation, count, arguments)) {
                log_error("wrong usage; write " USAGE);
                return HELPER_USAGE;
        }
        if (helper_enter_namespace(invocation.namespace) < 0)
                return HELPER_SYSTEM_ERROR;
        return unmount(&invocation);
}
