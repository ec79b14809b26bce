#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"

static void close_from(int first, long limit)
{
#ifdef SYS_close_range
        if (syscall(SYS_close_range, first, ~0U, 0) == 0)
                return;
#endif
        for (int fd = first; fd < limit; fd++)
                close(fd);
}

/* Runs between fork and exec, so it makes only async-signal-safe calls. */
static _Noreturn void become(const struct child *child, const char *const *arguments,
                             long descriptor_limit)
{
        static const char complaint[] = "a program is missing; check plugstack.conf\n";
        /* Copied first, since they may be among the standard streams. */
        int output_fd = fcntl(child->output_fd, F_DUPFD, STDERR_FILENO + 1);
        int errors_fd = fcntl(child->errors_fd, F_DUPFD, STDERR_FILENO + 1);
        sigset_t none;

        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        if (dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0 ||
            dup2(output_fd, STDOUT_FILENO) < 0 || dup2(errors_fd, STDERR_FILENO) < 0 ||
            chdir("/") < 0)
                _exit(126);
        close_from(STDERR_FILENO + 1, descriptor_limit);
        execve(arguments[0], (char *const *)arguments, (char *const[]){NULL});
        _exit(write(STDERR_FILENO, complaint, sizeof(complaint) - 1) < 0 ? 126 : 127);
}

int child_start(struct child *child, const char *const *arguments, bool own_group)
{
        long descriptor_limit = sysconf(_SC_OPEN_MAX);

        *child = CHILD_NONE;
        child->output_fd = memfd_create("output", MFD_CLOEXEC);
        child->errors_fd = memfd_create("errors", MFD_CLOEXEC);
        if (child->output_fd < 0 || child->errors_fd < 0)
                return -errno;

        pid_t pid = fork();
        if (pid < 0)
                return -errno;
        if (pid == 0) {
                if (own_group)
                        setpgid(0, 0);
                become(child, arguments, descriptor_limit);
        }
        child->pid = pid;
        return 0;
}

int child_wait(struct child *child, int64_t deadline_ns)
{
        int64_t pause_ns = MILLISECOND_NS;
        int status = 0;
        pid_t ended;

        if (child->pid == 0)
                return -ECHILD;
        /* Polls, because signals belong to the program that has loaded us. */
        while ((ended = waitpid(child->pid, &status, WNOHANG)) == 0) {
                if (clock_monotonic_ns() >= deadline_ns)
                        return -ETIMEDOUT;
                clock_sleep(pause_ns);
                pause_ns = MIN(2 * pause_ns, 50 * MILLISECOND_NS);
        }
        child->pid = 0;
        if (ended < 0)
                return -errno;
        return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void child_clear(struct child *child)
{
        if (child->pid > 0) {
                kill(child->pid, SIGKILL);
                kill(-child->pid, SIGKILL);
                child_wait(child, clock_monotonic_ns() + SECOND_NS);
        }
        cleanup_close(&child->output_fd);
        cleanup_close(&child->errors_fd);
        *child = CHILD_NONE;
}
