#include "worker.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/thread.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "../control/control.h"
#include "../metrics/metrics.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/log.h"
#include "base/pool.h"
#include "cache/governor.h"
#include "cache/usage.h"
#include "fuse/connection.h"
#include "fuse/filesystem.h"
#include "fuse/process.h"
#include "heap.h"
#include "holder.h"
#include "oom.h"
#include "streams.h"

/* Callers wait meanwhile, and the next worker runs again whatever is left. */
#define HAND_OVER_PATIENCE_NS (500 * MILLISECOND_NS)
#define UNMOUNT_PATIENCE_NS (2 * SECOND_NS)
#define RELEASE_PATIENCE_NS (3 * SECOND_NS)
#define CRASHES_TO_SUSPEND 3
/* Long enough for the keeper to take the run of crashes as ended. */
#define SUSPENSION_SECONDS 120

struct worker {
        char **arguments;
        struct region *region;
        struct contract *contract;
        struct settings settings;
        struct source_identity identity;
        struct cache cache;
        bool has_cache;
        struct filesystem *filesystem;
        struct control *control;
        struct metrics *metrics;
        struct event_base *base;
        struct event *signal_event;
        struct event *trim_event;
        struct event *disk_event;
        int signal_fd;
        bool has_distruster;
        pthread_t distruster;
};

static int refuse_start(int error, const char *what, struct failure *failure)
{
        return failure_set(failure, error,
                           "the worker cannot %s: %s; check the limits on memory, processes and "
                           "open files",
                           what, error_text(error));
}

static void handled_signals(sigset_t *signals)
{
        sigemptyset(signals);
        sigaddset(signals, SIGTERM);
        sigaddset(signals, SIGNAL_MAKE_HOLDER);
}

static void block_signals(void)
{
        sigset_t signals;

        handled_signals(&signals);
        /* A terminal sends these to the keeper too, which decides. */
        sigaddset(&signals, SIGINT);
        sigaddset(&signals, SIGHUP);
        pthread_sigmask(SIG_SETMASK, &signals, NULL);
}

static void on_signal(evutil_socket_t fd, short events, void *context)
{
        struct worker *worker = context;
        struct signalfd_siginfo signal;

        while (read(fd, &signal, sizeof(signal)) == sizeof(signal)) {
                if (signal.ssi_signo == SIGTERM)
                        event_base_loopbreak(worker->base);
                else if (worker->contract->holder_pid == 0 &&
                         holder_start(worker->contract, worker->arguments) == 0)
                        kill(worker->contract->keeper_pid, SIGNAL_LOOK);
        }
}

static void on_connection_end(void *context)
{
        kill(getpid(), SIGTERM);
}

static int start_events(struct worker *worker, struct failure *failure)
{
        sigset_t signals;

        handled_signals(&signals);
        worker->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
        if (worker->signal_fd < 0)
                return refuse_start(-errno, "watch for signals", failure);
        if (evthread_use_pthreads() == 0)
                worker->base = event_base_new();
        if (worker->base)
                worker->signal_event = event_new(worker->base, worker->signal_fd,
                                                 EV_READ | EV_PERSIST, on_signal, worker);
        if (worker->signal_event)
                worker->trim_event = heap_start_trimming(worker->base);
        if (!worker->trim_event || event_add(worker->signal_event, NULL) < 0)
                return refuse_start(-ENOMEM, "start its event loop", failure);
        return 0;
}

static void claim(int fd)
{
        descriptors_claim(fd);
}

/* The holder comes first, while there is little memory for it to keep a copy of. */
static int join_keeper(struct worker *worker, int region_fd, struct failure *failure)
{
        struct contract *contract = worker->contract;
        int result = contract_read(contract, &worker->settings, &worker->identity, failure);

        if (result < 0)
                return result;
        prctl(PR_SET_NAME, "emberfs-worker");
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (getppid() != contract->keeper_pid)
                return failure_set(failure, -ESRCH, "the keeper is gone; mount again");
        result = holder_start(contract, worker->arguments);
        if (result < 0)
                return refuse_start(result, "start its holder", failure);
        oom_adjust(getpid(), contract->oom_score_adjustment);
        if (contract->has_served)
                streams_let_go(&worker->settings);
        else
                streams_log_to_caller(&worker->settings);

        result = descriptors_inherit();
        if (result < 0)
                return refuse_start(result, "list its descriptors", failure);
        claim(region_fd);
        contract_visit_descriptors(contract, claim);
        return 0;
}

static void distrust_kernel(void *filesystem)
{
        filesystem_invalidate(filesystem, "/");
}

/* The cache is most of the code, and all of the state that could make each worker crash anew. */
static int suspend_cache(struct worker *worker, struct failure *failure)
{
        worker->settings.suspends_cache = true;
        log_error("%u workers in a row have crashed; running without the cache for %d seconds",
                  worker->contract->recent_crashes, SUSPENSION_SECONDS);
        if (event_base_loopexit(worker->base, &(struct timeval){.tv_sec = SUSPENSION_SECONDS}) < 0)
                return refuse_start(-ENOMEM, "set a timer", failure);
        return 0;
}

static void on_disk_tick(evutil_socket_t fd, short events, void *context)
{
        struct worker *worker = context;

        if (governor_misses_disk(worker->cache.governor))
                event_base_loopexit(worker->base, NULL);
}

/* A worker that began on a stalled disk makes way, once it answers, for one that reads it. */
static int watch_disks(struct worker *worker)
{
        worker->disk_event = event_new(worker->base, -1, EV_PERSIST, on_disk_tick, worker);
        if (!worker->disk_event ||
            event_add(worker->disk_event, &(struct timeval){.tv_sec = 1}) < 0)
                return -ENOMEM;
        return 0;
}

/* Somebody waits to hear whether the settings work. Any other start has to succeed if it can. */
static bool is_on_trial(const struct contract *contract)
{
        return !contract->has_served || contract->trial_slot != 0;
}

static int configure_rules(struct worker *worker, struct failure *failure)
{
        int result = governor_configure(worker->cache.governor, failure);

        if (result == 0 || result == -ENOMEM || is_on_trial(worker->contract))
                return result;
        log_error("%s", failure->text);
        return 0;
}

static int prepare(struct worker *worker, struct failure *failure)
{
        int result = start_events(worker, failure);

        if (result == 0 && worker->contract->recent_crashes >= CRASHES_TO_SUSPEND)
                result = suspend_cache(worker, failure);
        if (result < 0)
                return result;
        result = cache_open(&worker->cache, &worker->settings, worker->contract->disk_fds,
                            &worker->identity, region_part(worker->region, REGION_COUNTERS, NULL),
                            failure);
        if (result < 0)
                return result;
        worker->has_cache = true;
        result = configure_rules(worker, failure);
        if (result < 0)
                return result;
        worker->cache.usage = usage_open(region_part(worker->region, REGION_USAGE, NULL));
        if (!worker->cache.usage)
                return failure_set(failure, -ENOMEM, "out of memory; free some and try again");
        result = filesystem_create(worker->region, &worker->cache, &worker->filesystem, failure);
        if (result < 0)
                return result;
        result = copies_start(worker->cache.copies);
        if (result == 0)
                result =
                        governor_start(worker->cache.governor, distrust_kernel, worker->filesystem);
        if (result == 0)
                result = watch_disks(worker);
        if (result < 0)
                return refuse_start(result, "start the cache's threads", failure);
        result = metrics_start(worker->base, &worker->cache, worker->filesystem,
                               is_on_trial(worker->contract), &worker->metrics, failure);
        if (result < 0)
                return result;
        return control_start(worker->base, worker->contract, &worker->cache, worker->filesystem,
                             &worker->control, failure);
}

/* On a thread of its own, since it waits for the kernel's locks, and so perhaps for the source. */
static void *pay_distrust(void *argument)
{
        struct worker *worker = argument;

        distrust_kernel(worker->filesystem);
        worker->contract->owes_distrust = false;
        return NULL;
}

static int serve(struct worker *worker, struct failure *failure)
{
        int result;

        if (!worker->contract->has_served)
                streams_let_go(&worker->settings);
        worker->contract->is_ready = true;
        descriptors_close_unclaimed();
        result = session_start(filesystem_session(worker->filesystem), on_connection_end, NULL);
        if (result == 0 && worker->contract->owes_distrust) {
                result = thread_start(&worker->distruster, "distrust", pay_distrust, worker);
                worker->has_distruster = result == 0;
        }
        if (result < 0)
                return refuse_start(result, "start its threads", failure);
        kill(worker->contract->keeper_pid, SIGNAL_LOOK);
        if (event_base_dispatch(worker->base) < 0)
                return refuse_start(-EIO, "run its event loop", failure);
        if (event_base_got_exit(worker->base))
                log_info("handing over to a worker that tries the cache again");
        return 0;
}

/* Returns whether no thread uses the cache any more. */
static bool stop(struct worker *worker)
{
        bool is_idle;

        metrics_stop(worker->metrics);
        is_idle = control_stop(worker->control);
        if (worker->filesystem) {
                bool is_mounted = connection_is_open(worker->contract->device_fd);

                is_idle &= session_stop(filesystem_session(worker->filesystem),
                                        is_mounted ? HAND_OVER_PATIENCE_NS : UNMOUNT_PATIENCE_NS);
        }
        if (worker->has_distruster && worker->contract->owes_distrust)
                is_idle = false;
        else if (worker->has_distruster)
                pthread_join(worker->distruster, NULL);
        if (worker->has_cache)
                cache_flush(&worker->cache);
        return is_idle;
}

/* Ends without closing a source file, or waiting for the threads that are stuck on the source. */
_Noreturn static void abandon(const struct worker *worker, int exit_code)
{
        struct process_status status;

        /* With the keeper the holder is gone too, and those threads would keep the table. */
        if (getppid() != worker->contract->keeper_pid &&
            process_status_read(getpid(), &status) == 0)
                holder_close_all(status.descriptor_room);
        _exit(exit_code);
}

static void release(struct worker *worker)
{
        if (worker->filesystem)
                filesystem_destroy(worker->filesystem);
        if (worker->has_cache)
                cache_close(&worker->cache);
        if (worker->trim_event)
                event_free(worker->trim_event);
        if (worker->disk_event)
                event_free(worker->disk_event);
        if (worker->signal_event)
                event_free(worker->signal_event);
        if (worker->base)
                event_base_free(worker->base);
        cleanup_close(&worker->signal_fd);
        libevent_global_shutdown();
}

struct deadline {
        const struct worker *worker;
        int exit_code;
        pthread_mutex_t mutex;
        pthread_cond_t changed;
        bool is_met;
};

static void *enforce(void *argument)
{
        struct deadline *deadline = argument;
        int64_t end_ns = clock_monotonic_ns() + RELEASE_PATIENCE_NS;
        AUTO_LOCK(&deadline->mutex);

        while (!deadline->is_met)
                if (!clock_condition_wait(&deadline->changed, &deadline->mutex, end_ns) &&
                    !deadline->is_met)
                        abandon(deadline->worker, deadline->exit_code);
        return NULL;
}

/* Releasing waits for read-ahead and closes source files, and either may hang with the source. */
static void release_in_time(struct worker *worker, int exit_code)
{
        struct deadline deadline = {
                .worker = worker, .exit_code = exit_code, .mutex = PTHREAD_MUTEX_INITIALIZER};
        pthread_t thread;

        clock_condition_init(&deadline.changed);
        if (thread_start(&thread, "deadline", enforce, &deadline) < 0)
                abandon(worker, exit_code);
        release(worker);
        pthread_mutex_lock(&deadline.mutex);
        deadline.is_met = true;
        pthread_cond_signal(&deadline.changed);
        pthread_mutex_unlock(&deadline.mutex);
        pthread_join(thread, NULL);
        pthread_cond_destroy(&deadline.changed);
}

int worker_main(char *arguments[])
{
        static struct worker worker = {.signal_fd = -1};
        int region_fd = (int)strtol(arguments[2], NULL, 10), result, exit_code;
        struct failure failure = {""};

        block_signals();
        if (region_map(region_fd, &worker.region, &failure) < 0) {
                log_error("%s", failure.text);
                return EXIT_FAILURE;
        }
        worker.arguments = arguments;
        worker.contract = contract_of(worker.region);

        result = join_keeper(&worker, region_fd, &failure);
        if (result == 0)
                result = prepare(&worker, &failure);
        if (result == 0)
                result = serve(&worker, &failure);
        if (result < 0)
                snprintf(worker.contract->start_failure, sizeof(worker.contract->start_failure),
                         "%s", failure.text);

        exit_code = result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        /* While the mount lives, its open files and their locks are the next worker's. */
        if (!stop(&worker) || connection_is_open(worker.contract->device_fd))
                abandon(&worker, exit_code);
        release_in_time(&worker, exit_code);
        /* So that a leak checker finds nothing reachable from here. */
        worker = (struct worker){0};
        return exit_code;
}
