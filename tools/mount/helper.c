#include "helper.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/protocol.h"

#define CONNECT_PATIENCE_SECONDS 2

int helper_enter_namespace(const char *path)
{
        AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;

        if (!path || (fd >= 0 && setns(fd, CLONE_NEWNS) == 0))
                return 0;
        log_error("cannot enter the mount namespace %s: %s; check -N", path, error_text(errno));
        return -errno;
}

int helper_run(char *const arguments[])
{
        int status = 0, error;
        pid_t child = 0;

        signal(SIGCHLD, SIG_DFL);
        error = posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ);
        if (error == 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
                error = errno;
        if (error != 0) {
                log_error("cannot run %s: %s; install it again", arguments[0], error_text(error));
                return -error;
        }
        if (WIFEXITED(status))
                return WEXITSTATUS(status);
        log_error("%s was killed by signal %d; try again", arguments[0], WTERMSIG(status));
        return -EINTR;
}

pid_t helper_find_keeper(const struct mount_entry *mount)
{
        struct ucred keeper = {0};
        AUTO_CLOSE int fd = mount_entry_is_emberfs(mount)
                                    ? protocol_connect(mount, CONNECT_PATIENCE_SECONDS, &keeper)
                                    : -1;

        return fd < 0 ? 0 : keeper.pid;
}
