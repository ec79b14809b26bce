#include "supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "fuse/connection.h"

#define WATCH_INTERVAL_NS (100 * MILLISECOND_NS)
#define CRASH_PAUSE_NS (250 * MILLISECOND_NS)
/* A worker that lives this long ends a run of crashes. */
#define STABLE_NS (60 * SECOND_NS)
#define LOGGED_CRASHES 10
/* Callers wait during an upgrade; after an unmount only the cache's sync does. */
#define UPGRADE_PATIENCE_NS (30 * SECOND_NS)
#define END_PATIENCE_NS (120 * SECOND_NS)

static int start_worker(struct supervisor *supervisor, int binary_fd, int64_t patience_ns,
                        struct failure *failure)
{
        supervisor->worker_start_ns = clock_monotonic_ns();
        return family_start_worker(&supervisor->family, binary_fd, patience_ns, failure);
}

int supervisor_start(struct supervisor *supervisor, struct failure *failure)
{
        supervisor->binary_fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
        if (supervisor->binary_fd < 0 ||
            readlink("/proc/self/exe", supervisor->installed, PATH_MAX - 1) < 0)
                return failure_set(failure, -errno,
                                   "cannot open /proc/self/exe: %s; mount /proc, and check the "
                                   "limit on open files",
                                   error_text(errno));
        return start_worker(supervisor, supervisor->binary_fd, FOREVER_NS, failure);
}

static bool goes_on(const struct supervisor *supervisor)
{
        return !supervisor->family.wants_end &&
               connection_is_open(supervisor->family.contract->device_fd);
}

/* A kill comes from outside, and says nothing about the cache or the binary. */
static bool has_crashed(const struct family *family)
{
        int status = family->worker_status;

        if (!family->worker_is_reaped)
                return family->worker_dumped_core;
        return family->worker_dumped_core ||
               (WIFSIGNALED(status) ? WTERMSIG(status) != SIGKILL : status != 0);
}

static void restart(struct supervisor *supervisor)
{
        struct family *family = &supervisor->family;
        struct contract *contract = family->contract;
        struct failure failure;

        if (clock_monotonic_ns() - supervisor->worker_start_ns > STABLE_NS)
                contract->recent_crashes = 0;
        do {
                contract->recent_crashes += has_crashed(family);
                if (contract->recent_crashes > 1 || contract->worker_pid < 0)
                        clock_sleep(CRASH_PAUSE_NS);
                if (start_worker(supervisor, supervisor->binary_fd, FOREVER_NS, &failure) == 0)
                        return;
                log_line(contract->recent_crashes < LOGGED_CRASHES ? LOG_ERR : LOG_DEBUG, "%s",
                         failure.text);
                family_wait(family, 0);
        } while (goes_on(supervisor) && !family->wants_upgrade);
}

static void replace_dead_worker(struct supervisor *supervisor)
{
        struct family *family = &supervisor->family;
        pid_t worker = family->contract->worker_pid;
        char end[80];

        family_end_worker(family, 0);
        if (!goes_on(supervisor))
                return;
        if (worker > 0) {
                family_describe_end(family, end, sizeof(end));
                log_warning("worker %d %s; starting another", worker, end);
                if (family->contract->start_failure[0] != '\0')
                        log_error("%s", family->contract->start_failure);
                counter_add(supervisor->counters, COUNTER_WORKER_RESTARTS, 1);
        }
        restart(supervisor);
}

/* If this leaves no worker, the next round starts one from the old binary. */
static int upgrade(struct supervisor *supervisor, struct failure *failure)
{
        AUTO_CLOSE int binary_fd = open(supervisor->installed, O_PATH | O_CLOEXEC);
        int result;

        if (binary_fd < 0 || access(supervisor->installed, X_OK) < 0)
                return failure_set(failure, -errno, "cannot run %s: %s; install it again",
                                   supervisor->installed, error_text(errno));
        family_end_worker(&supervisor->family, UPGRADE_PATIENCE_NS);
        supervisor->family.contract->recent_crashes = 0;
        result = start_worker(supervisor, binary_fd, UPGRADE_PATIENCE_NS, failure);
        if (result < 0)
                return result;
        close(supervisor->binary_fd);
        supervisor->binary_fd = take_fd(&binary_fd);
        return 0;
}

static void answer_upgrade(struct supervisor *supervisor)
{
        struct contract *contract = supervisor->family.contract;
        struct failure failure = {""};

        supervisor->family.wants_upgrade = false;
        if (upgrade(supervisor, &failure) == 0) {
                log_info("the worker now runs the installed %s", supervisor->installed);
                counter_add(supervisor->counters, COUNTER_UPGRADES, 1);
        } else {
                log_error("the upgrade failed, and the old binary stays: %s", failure.text);
        }
        snprintf(contract->upgrade_failure, sizeof(contract->upgrade_failure), "%s", failure.text);
        contract->upgrades_tried++;
}

/* K4: if the new worker cannot start, the next has the running settings. */
static void answer_proposal(struct supervisor *supervisor)
{
        struct contract *contract = supervisor->family.contract;
        struct failure failure = {""};

        contract->trial_slot = contract->proposed_slot;
        if (upgrade(supervisor, &failure) == 0) {
                contract->running_slot = contract->trial_slot;
                log_info("reloaded: the worker has the new settings, and runs the installed %s",
                         supervisor->installed);
                counter_add(supervisor->counters, COUNTER_UPGRADES, 1);
        } else {
                log_error("the reload failed, and the running settings stay: %s", failure.text);
        }
        contract->trial_slot = 0;
        snprintf(contract->reload_failure, sizeof(contract->reload_failure), "%s", failure.text);
        contract->reloads_tried++;
        contract->proposed_slot = 0;
}

void supervisor_run(struct supervisor *supervisor)
{
        struct family *family = &supervisor->family;

        family->contract->has_served = true;
        while (goes_on(supervisor)) {
                if (family->wants_upgrade)
                        answer_upgrade(supervisor);
                else if (family->contract->proposed_slot != 0)
                        answer_proposal(supervisor);
                else if (!family_worker_lives(family))
                        replace_dead_worker(supervisor);
                else
                        family_wait(family, WATCH_INTERVAL_NS);
        }
}

bool supervisor_stop(struct supervisor *supervisor)
{
        struct family *family = &supervisor->family;
        char end[80];

        family_end_worker(family, END_PATIENCE_NS);
        family_dissolve(family);
        cleanup_close(&supervisor->binary_fd);
        if (!family->contract->has_served || !has_crashed(family))
                return true;
        family_describe_end(family, end, sizeof(end));
        log_error("the last worker %s; what it had not synced will be fetched again", end);
        return false;
}
