/* A holder is a bare copy of one thread of a worker. The locks of libc and of a sanitizer may be
 * taken in it, so it makes only raw system calls. */
#include "holder.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BARE __attribute__((no_sanitize("thread", "address")))
#define KERNEL_SIGNAL_SET_BYTES (_NSIG / 8)
/* As a shell's, for a program that cannot be run. */
#define EXIT_CANNOT_RUN 127

/* Like fork(), but the child is our parent's, and its id is in *id before either side runs. */
BARE static long clone_sibling(unsigned long flags, _Atomic int32_t *id)
{
        flags |= CLONE_PARENT | CLONE_PARENT_SETTID | SIGCHLD;
#ifdef __s390__
        return syscall(SYS_clone, NULL, flags, id, NULL, NULL);
#else
        return syscall(SYS_clone, flags, NULL, id, NULL, NULL);
#endif
}

BARE _Noreturn static void leave(long status)
{
        for (;;)
                syscall(SYS_exit_group, status);
}

/* This also ends the dead worker's SQLite locks, which belong to the table. */
BARE static void close_private(unsigned descriptor_room)
{
        for (long fd = 0; fd < descriptor_room; fd++)
                if (syscall(SYS_fcntl, fd, F_GETFD) == FD_CLOEXEC)
                        syscall(SYS_close, fd);
}

BARE void holder_close_all(unsigned descriptor_room)
{
        close_private(descriptor_room);
        for (long fd = 0; fd < descriptor_room; fd++)
                syscall(SYS_close, fd);
}

BARE _Noreturn void holder_become_worker(struct contract *contract, char *const arguments[])
{
        syscall(SYS_execve, contract->binary, arguments, environ);
        contract->exec_error = errno;
        leave(EXIT_CANNOT_RUN);
}

BARE static void start_worker(struct contract *contract, char *const arguments[])
{
        long worker;

        close_private(contract->descriptor_room);
        worker = clone_sibling(0, &contract->worker_pid);
        if (worker == 0)
                holder_become_worker(contract, arguments);
        if (worker < 0)
                contract->worker_pid = -errno;
        syscall(SYS_kill, contract->keeper_pid, SIGNAL_LOOK);
}

BARE _Noreturn static void hold(struct contract *contract, char *const arguments[],
                                const sigset_t *signals)
{
        syscall(SYS_prctl, PR_SET_NAME, "emberfs-holder");
        syscall(SYS_prctl, PR_SET_PDEATHSIG, (long)SIGKILL);
        while (syscall(SYS_getppid) == contract->keeper_pid) {
                siginfo_t order;
                long number = syscall(SYS_rt_sigtimedwait, signals, &order, NULL,
                                      (long)KERNEL_SIGNAL_SET_BYTES);

                if (number < 0 || order.si_pid != contract->keeper_pid)
                        continue;
                if (number == SIGNAL_START_WORKER)
                        start_worker(contract, arguments);
                if (number == SIGNAL_RETIRE) {
                        /* Ending is not enough: a thread that is stuck on the source keeps the
                         * table, and with it the locks and the connection. */
                        holder_close_all(contract->descriptor_room);
                        break;
                }
        }
        leave(0);
}

BARE int holder_start(struct contract *contract, char *const arguments[])
{
        sigset_t all, before;
        long holder;
        int result;

        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        holder = clone_sibling(CLONE_FILES, &contract->holder_pid);
        if (holder == 0)
                hold(contract, arguments, &all);
        result = holder < 0 ? -errno : 0;
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        return result;
}
