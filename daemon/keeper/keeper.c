#include "keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "../control/control.h"
#include "base/cleanup.h"
#include "base/descriptors.h"
#include "base/log.h"
#include "base/mount_table.h"
#include "fuse/connection.h"
#include "notify.h"
#include "oom.h"
#include "places.h"
#include "streams.h"
#include "supervisor.h"
#include "watchdog.h"

struct keeper {
        struct settings *settings;
        struct region *region;
        struct contract *contract;
        struct control_socket listener;
        dev_t device; /* 0 until it is known */
        struct supervisor supervisor;
        struct manager manager;
        char region_number[16];
        char *worker_arguments[5];
};

/* Callers' groups and our own children are looked up there by id. */
static int check_proc(struct failure *failure)
{
        char self[16] = "";

        if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
            strtol(self, NULL, 10) == getpid())
                return 0;
        return failure_set(failure, -ENOENT,
                           "/proc is missing, or is that of another PID namespace; mount this "
                           "namespace's own");
}

static int make_region(struct keeper *keeper, struct failure *failure)
{
        int fd = region_create(), result;

        if (fd < 0) {
                failure_set(failure, fd,
                            "cannot make the daemon's shared memory: %s; raise 'ulimit -f' "
                            "and 'ulimit -n'",
                            error_text(fd));
                return fd;
        }
        result = region_map(fd, &keeper->region, failure);
        if (result < 0)
                return result;
        keeper->contract = contract_of(keeper->region);
        snprintf(keeper->region_number, sizeof(keeper->region_number), "%d", fd);
        keeper->worker_arguments[0] = program_invocation_name;
        keeper->worker_arguments[1] = CONTRACT_WORKER_OPTION;
        keeper->worker_arguments[2] = keeper->region_number;
        keeper->worker_arguments[3] = keeper->settings->mountpoint;
        keeper->supervisor.counters = region_part(keeper->region, REGION_COUNTERS, NULL);
        keeper->supervisor.family = (struct family){.contract = keeper->contract,
                                                    .region_fd = fd,
                                                    .worker_arguments = keeper->worker_arguments};
        return 0;
}

static bool source_has_option(const struct settings *settings, const char *name)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        const struct mount_entry *entry =
                mount_table_read(&table) == 0 ? mount_table_find(&table, settings->source) : NULL;

        /* Without an answer, the stricter mount is the safe one. */
        return !entry || mount_entry_has_option(entry, name);
}

/* 0 unless an emberfs mount is the topmost there. */
static dev_t device_at(const char *mountpoint)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        const struct mount_entry *entry =
                mount_table_read(&table) == 0 ? mount_table_at(&table, mountpoint) : NULL;

        return entry && mount_entry_is_emberfs(entry) ? entry->device : 0;
}

static int write_contract(struct keeper *keeper, struct failure *failure)
{
        struct settings *settings = keeper->settings;
        struct source_identity identity;
        int disk_fds[SETTINGS_MAX_DISKS];
        int result = places_claim(settings, &identity, disk_fds, failure);

        if (result < 0)
                return result;
        /* The working folder would keep its filesystem busy. */
        if (chdir("/") < 0)
                log_warning("cannot leave the working folder: %s", error_text(errno));
        settings->read_only |= source_has_option(settings, "ro");
        result = contract_write(keeper->contract, settings, &identity, failure);
        memcpy(keeper->contract->disk_fds, disk_fds, settings->cache_count * sizeof(int));
        keeper->contract->oom_score_adjustment = oom_adjust(getpid(), OOM_NEVER);
        return result;
}

static int connect_kernel(struct keeper *keeper, struct failure *failure)
{
        const struct settings *settings = keeper->settings;
        const struct connection_options options = {
                .source = settings->source,
                .mountpoint = settings->mountpoint,
                .read_only = settings->read_only,
                .no_exec = settings->no_exec || source_has_option(settings, "noexec"),
                .allow_other = settings->allow_other,
                .no_passthrough = settings->no_passthrough,
                .always_lists_attributes = settings_stand_still(settings),
        };
        int result = connection_mount(&options, failure);

        if (result < 0)
                return result;
        keeper->contract->device_fd = result;
        result = connection_handshake(result, &options, keeper->region, failure);
        if (result < 0)
                return result;
        keeper->device = device_at(settings->mountpoint);
        if (keeper->device == 0)
                return failure_set(failure, -ENOENT,
                                   "the new mount on %s is not in the mount table; try again",
                                   settings->mountpoint);
        result = connection_raise_read_ahead(keeper->device);
        if (result < 0)
                log_debug("read-ahead stays at the kernel's default: %s", error_text(result));
        return 0;
}

static int start(struct keeper *keeper, struct failure *failure)
{
        int result = connect_kernel(keeper, failure);

        if (result < 0)
                return result;
        /* Not earlier: while an automounter waits for this mount, it lets only its own process
         * group near the mount point. */
        if (!keeper->settings->foreground)
                setsid();
        result = control_socket_create(keeper->device, keeper->settings->allow_other,
                                       &keeper->listener, failure);
        if (result < 0)
                return result;
        keeper->contract->listen_fd = keeper->listener.fd;
        return supervisor_start(&keeper->supervisor, failure);
}

/* Once our connection has closed, a later mount may have the same place and device number. */
static void unmount_own(const struct keeper *keeper)
{
        const char *mountpoint = keeper->settings->mountpoint;
        struct failure failure;

        if (keeper->contract->device_fd < 0 ||
            (keeper->device != 0 && device_at(mountpoint) != keeper->device) ||
            !connection_is_open(keeper->contract->device_fd))
                return;
        /* An automounter that is stopped with us may be quicker. */
        if (connection_unmount(mountpoint, &failure) < 0 && device_at(mountpoint) != 0)
                log_error("%s", failure.text);
}

static void serve(struct keeper *keeper, int ready_fd)
{
        const struct settings *settings = keeper->settings;
        struct watchdog watchdog;

        streams_let_go(settings);
        log_info("serving %s on %s", settings->source, settings->mountpoint);
        if (ready_fd >= 0 && write(ready_fd, "", 1) < 0)
                log_debug("nobody waited for the mount");
        cleanup_close(&ready_fd);
        notify(&keeper->manager, "READY=1");
        watchdog_start(&watchdog, &keeper->manager, &keeper->supervisor.family);
        supervisor_run(&keeper->supervisor);
        watchdog_stop(&watchdog);
        notify(&keeper->manager, "STOPPING=1");
        log_info("leaving %s", settings->mountpoint);
}

/* Writes a byte to ready_fd, unless that is -1, once the mount serves. */
static int keep(struct settings *settings, int ready_fd)
{
        struct keeper keeper = {
                .settings = settings, .listener.fd = -1, .supervisor.binary_fd = -1};
        struct failure failure;
        bool ended_well;
        int result;

        keeper.manager = notify_find_manager(settings->foreground);
        descriptors_raise_limit();
        if (check_proc(&failure) < 0 || make_region(&keeper, &failure) < 0 ||
            write_contract(&keeper, &failure) < 0) {
                log_error("%s", failure.text);
                return EXIT_FAILURE;
        }
        /* Not earlier, so that a start that hangs with the source can be interrupted. */
        family_block_signals();
        result = start(&keeper, &failure);
        if (result < 0)
                log_error("%s", failure.text);
        else
                serve(&keeper, ready_fd);

        unmount_own(&keeper);
        ended_well = supervisor_stop(&keeper.supervisor);
        control_socket_remove(&keeper.listener);
        return result == 0 && ended_well ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int await_keeper(pid_t keeper, int ready_fd)
{
        int status = 0;
        char byte;

        if (TEMP_FAILURE_RETRY(read(ready_fd, &byte, 1)) == 1)
                return EXIT_SUCCESS;
        /* One that exited has said why. */
        if (waitpid(keeper, &status, 0) == keeper && WIFSIGNALED(status))
                log_error("the daemon was killed by signal %d while it started; try again",
                          WTERMSIG(status));
        return EXIT_FAILURE;
}

int keeper_main(struct settings *settings)
{
        int ends[2];
        pid_t keeper;

        streams_drop_inherited();
        streams_log_to_caller(settings);
        /* Workers inherit these. */
        signal(SIGPIPE, SIG_IGN);
        signal(SIGXFSZ, SIG_IGN);
        signal(SIGCHLD, SIG_DFL);
        if (settings->foreground)
                return keep(settings, -1);

        keeper = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
        if (keeper < 0) {
                log_error(
                        "cannot start the daemon: %s; check the limits on processes and open files",
                        error_text(errno));
                return EXIT_FAILURE;
        }
        close(ends[keeper == 0 ? 0 : 1]);
        if (keeper > 0)
                return await_keeper(keeper, ends[0]);
        return keep(settings, ends[1]);
}
