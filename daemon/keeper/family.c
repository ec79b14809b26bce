/* A worker with a thread that is stuck on the source is never reaped, and no descriptor of its
 * closes, since the holder shares them. So its end is read from /proc. */
#include "family.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "fuse/process.h"
#include "holder.h"
#include "oom.h"

#define POLL_NS (10 * MILLISECOND_NS)
#define CORE_DUMP_PATIENCE_NS (600 * MILLISECOND_NS)
#define RETIRE_PATIENCE_NS (2 * SECOND_NS)

static void awaited_signals(sigset_t *signals)
{
        static const int numbers[] = {SIGCHLD, SIGTERM, SIGINT, SIGNAL_LOOK, SIGNAL_UPGRADE};

        sigemptyset(signals);
        for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
                sigaddset(signals, numbers[i]);
}

void family_block_signals(void)
{
        sigset_t signals;

        awaited_signals(&signals);
        sigprocmask(SIG_SETMASK, &signals, NULL);
}

static void order(struct family *family, pid_t holder, int signal)
{
        struct contract *contract = family->contract;
        struct process_status status;

        if (process_status_read(holder, &status) == 0)
                contract->descriptor_room = MAX(contract->descriptor_room, status.descriptor_room);
        kill(holder, signal);
}

static void retire(struct family *family, pid_t holder)
{
        if (holder == 0)
                return;
        order(family, holder, SIGNAL_RETIRE);
        family->retiring_holder = holder;
}

static void reap(struct family *family)
{
        struct contract *contract = family->contract;
        pid_t child;
        int status;

        while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
                if (child == contract->worker_pid) {
                        family->worker_is_reaped = true;
                        family->worker_status = status;
                }
                if (child == family->holder) {
                        log_warning("holder %d died; the worker makes another", child);
                        family->holder = 0;
                }
                if (child == contract->holder_pid)
                        contract->holder_pid = 0;
                if (child == family->retiring_holder)
                        family->retiring_holder = 0;
        }
}

/* K2: from is_ready on, the worker's own table is the true one. */
static void follow_holder(struct family *family)
{
        pid_t holder;

        if (!family->contract->is_ready)
                return;
        holder = family->contract->holder_pid;
        if (holder == family->holder)
                return;
        retire(family, family->holder);
        family->holder = holder;
        if (holder != 0)
                oom_adjust(holder, OOM_NEVER);
}

void family_wait(struct family *family, int64_t patience_ns)
{
        const struct timespec patience = clock_timespec(patience_ns);
        struct contract *contract = family->contract;
        sigset_t signals;
        int number;

        awaited_signals(&signals);
        number = sigtimedwait(&signals, NULL, &patience);
        family->rounds++;
        family->wants_end |= number == SIGTERM || number == SIGINT;
        family->wants_upgrade |= number == SIGNAL_UPGRADE;
        reap(family);
        follow_holder(family);
        if (contract->is_ready && family->holder == 0 && !family->worker_is_reaped)
                kill(contract->worker_pid, SIGNAL_MAKE_HOLDER);
}

static bool is_dead(const struct process_status *status)
{
        return status->state == 'Z' || status->state == 'X';
}

bool family_worker_lives(struct family *family)
{
        pid_t worker = family->contract->worker_pid;
        struct process_status status;

        if (worker <= 0 || family->worker_is_reaped)
                return false;
        if (process_status_read(worker, &status) < 0)
                return true;
        family->worker_dumped_core |= status.dumps_core;
        return !is_dead(&status) && !status.is_doomed && !status.dumps_core;
}

static bool waits_in_read(pid_t thread)
{
        AUTO_CLOSE int fd = -1;
        char path[64], text[16] = "";

        snprintf(path, sizeof(path), "/proc/%d/syscall", thread);
        fd = open(path, O_RDONLY | O_CLOEXEC);
        /* For a thread that has woken meanwhile, the text is "running". */
        return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 &&
               (text[0] == 'r' || strtol(text, NULL, 10) == SYS_read);
}

/* A killed thread that sleeps in the kernel never returns to its own code. But one that sleeps in
 * read() may be half-way through receiving a request. */
static bool thread_is_harmless(pid_t thread)
{
        struct process_status status;
        int result = process_status_read(thread, &status);

        if (result < 0)
                return result == -ENOENT;
        return is_dead(&status) || (status.state != 'R' && !waits_in_read(thread));
}

/* A listing may skip threads while others end, so it counts only if it has as many as the process
 * had before. */
static bool worker_is_harmless(pid_t worker)
{
        struct process_status status;
        const struct dirent *entry;
        bool is_harmless = true;
        unsigned count = 0;
        char path[64];
        DIR *threads;

        snprintf(path, sizeof(path), "/proc/%d/task", worker);
        if (process_status_read(worker, &status) < 0)
                return false;
        threads = opendir(path);
        if (!threads)
                return false;
        while (is_harmless && (entry = readdir(threads))) {
                if (entry->d_name[0] == '.')
                        continue;
                is_harmless = thread_is_harmless((pid_t)strtol(entry->d_name, NULL, 10));
                count++;
        }
        closedir(threads);
        return is_harmless && count == status.thread_count;
}

static void await_death(struct family *family, int64_t patience_ns)
{
        int64_t start_ns = clock_monotonic_ns();

        while (family_worker_lives(family) && clock_monotonic_ns() - start_ns < patience_ns)
                family_wait(family, POLL_NS);
        start_ns = clock_monotonic_ns();
        while (family->worker_dumped_core && !family->worker_is_reaped &&
               clock_monotonic_ns() - start_ns < CORE_DUMP_PATIENCE_NS)
                family_wait(family, POLL_NS);
}

void family_end_worker(struct family *family, int64_t patience_ns)
{
        struct contract *contract = family->contract;
        pid_t worker = contract->worker_pid;

        if (worker <= 0)
                return;
        if (family_worker_lives(family))
                kill(worker, SIGTERM);
        await_death(family, patience_ns);
        for (bool is_harmless = false; !is_harmless && !family->worker_is_reaped;) {
                kill(worker, SIGKILL);
                is_harmless = worker_is_harmless(worker);
                family_wait(family, POLL_NS);
        }
        follow_holder(family);
        if (!contract->is_ready)
                retire(family, contract->holder_pid);
        contract->is_ready = false;
        contract->holder_pid = 0;
        contract->worker_pid = 0;
}

void family_describe_end(const struct family *family, char *text, size_t size)
{
        int status = family->worker_status;

        if (!family->worker_is_reaped)
                snprintf(text, size, "ended, with threads that still wait in the kernel");
        else if (WIFSIGNALED(status))
                snprintf(text, size, "was killed by signal %d", WTERMSIG(status));
        else
                snprintf(text, size, "exited with code %d", WEXITSTATUS(status));
}

static void keep_over_exec(int fd)
{
        fcntl(fd, F_SETFD, 0);
}

static void launch(struct family *family)
{
        struct contract *contract = family->contract;
        pid_t worker;

        if (family->holder != 0)
                order(family, family->holder, SIGNAL_START_WORKER);
        while (family->holder != 0 && contract->worker_pid == 0)
                family_wait(family, POLL_NS);
        if (contract->worker_pid != 0)
                return;

        worker = fork();
        if (worker == 0) {
                keep_over_exec(family->region_fd);
                contract_visit_descriptors(contract, keep_over_exec);
                holder_become_worker(contract, family->worker_arguments);
        }
        contract->worker_pid = worker < 0 ? -errno : worker;
}

int family_start_worker(struct family *family, int binary_fd, int64_t patience_ns,
                        struct failure *failure)
{
        struct contract *contract = family->contract;
        int64_t start_ns = clock_monotonic_ns();
        char end[80];

        snprintf(contract->binary, sizeof(contract->binary), "/proc/%d/fd/%d", getpid(), binary_fd);
        contract->start_failure[0] = '\0';
        contract->exec_error = 0;
        contract->worker_pid = 0;
        family->worker_is_reaped = false;
        family->worker_dumped_core = false;
        launch(family);
        if (contract->worker_pid < 0)
                return failure_set(failure, contract->worker_pid,
                                   "cannot start a worker: %s; check the limits on memory and "
                                   "processes",
                                   error_text(contract->worker_pid));

        while (!contract->is_ready && !family->wants_end && family_worker_lives(family) &&
               clock_monotonic_ns() - start_ns < patience_ns)
                family_wait(family, POLL_NS);
        if (contract->is_ready) {
                follow_holder(family);
                return 0;
        }
        family_end_worker(family, 0);
        if (contract->exec_error != 0)
                return failure_set(failure, -contract->exec_error,
                                   "cannot run emberfsd: %s; install it again",
                                   error_text(contract->exec_error));
        if (contract->start_failure[0] != '\0')
                return failure_set(failure, -EIO, "%s", contract->start_failure);
        family_describe_end(family, end, sizeof(end));
        return failure_set(failure, -EIO,
                           "the worker %s before it was ready; check the installation, and try "
                           "--foreground --log-level debug",
                           end);
}

void family_dissolve(struct family *family)
{
        int64_t start_ns = clock_monotonic_ns();

        retire(family, family->holder);
        family->holder = 0;
        while (family->retiring_holder != 0 && clock_monotonic_ns() - start_ns < RETIRE_PATIENCE_NS)
                family_wait(family, POLL_NS);
}
