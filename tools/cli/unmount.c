#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "call.h"
#include "configured.h"
#include "users.h"

#define EXIT_PATIENCE_SECONDS 120
#define PAUSE_NS (50 * MILLISECOND_NS)
#define BUSY_TRIES 40

struct unmounting {
        const struct mount_table *table;
        const struct mount_entry *mount;
        const struct mount_entry *twin; /* another mount of the same daemon, which then stays */
        pid_t keeper;                   /* 0 if unknown */
        int keeper_fd;                  /* -1 if the kernel gives none */
        bool force;
};

static int run_fusermount(const char *mountpoint, bool lazily, struct failure *failure)
{
        char *arguments[] = {"fusermount3", lazily ? "-uz" : "-u", "--", (char *)mountpoint, NULL};
        posix_spawn_file_actions_t actions;
        char said[PATH_BYTES + 256] = {0};
        int pipe_fds[2], error, status = 0;
        pid_t child = 0;

        if (pipe2(pipe_fds, O_CLOEXEC) < 0)
                return failure_set(failure, -errno, "%s; try again", error_text(errno));
        posix_spawn_file_actions_init(&actions);
        error = posix_spawn_file_actions_adddup2(&actions, pipe_fds[1], STDERR_FILENO);
        if (error == 0)
                error = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
        posix_spawn_file_actions_destroy(&actions);
        close(pipe_fds[1]);
        if (error == 0)
                waitpid(child, &status, 0);
        if (read(pipe_fds[0], said, sizeof(said) - 1) > 0)
                said[strcspn(said, "\n")] = '\0';
        close(pipe_fds[0]);
        if (error != 0)
                return failure_set(failure, -error, "cannot run fusermount3: %s; install fuse3",
                                   error_text(error));
        if (status == 0)
                return 0;
        return failure_set(failure, strstr(said, error_text(EBUSY)) ? -EBUSY : -EPERM,
                           "%s; run this as its owner or as root", said);
}

static int detach(const struct unmounting *unmounting, struct failure *failure)
{
        const char *mountpoint = unmounting->mount->mountpoint;
        bool cut_off = unmounting->force && !unmounting->twin;
        int flags =
                UMOUNT_NOFOLLOW | (unmounting->force ? MNT_DETACH : 0) | (cut_off ? MNT_FORCE : 0);
        int error;

        if (geteuid() == 0) {
                if (umount2(mountpoint, flags) < 0)
                        return failure_set(failure, -errno, "%s; run this where it was mounted",
                                           error_text(errno));
                return 0;
        }
        error = run_fusermount(mountpoint, unmounting->force, failure);
        /* A user cannot abort the connection, but the keeper's end does that. */
        if (error == 0 && cut_off && unmounting->keeper_fd >= 0)
                syscall(SYS_pidfd_send_signal, unmounting->keeper_fd, SIGTERM, NULL, 0);
        return error;
}

static void describe_users(const struct unmounting *unmounting, char *text, size_t size)
{
        const struct mount_table *table = unmounting->table;

        users_describe(unmounting->mount->mountpoint, text, size);
        for (size_t i = 0; i < table->count && !text[0]; i++)
                if (table->entries[i].parent_id == unmounting->mount->id)
                        snprintf(text, size, "the mount on %s", table->entries[i].mountpoint);
}

static enum exit_code take_down(const struct unmounting *unmounting)
{
        const char *mountpoint = unmounting->mount->mountpoint;
        char users[PATH_BYTES] = "";
        struct failure failure;

        /* A process that has just ended holds the mount a moment longer, unseen. */
        for (int tries = 0; tries < BUSY_TRIES && !users[0]; tries++) {
                int error = detach(unmounting, &failure);

                if (error == 0)
                        return EXIT_DONE;
                if (error != -EBUSY)
                        return complain(EXIT_FAILED, "cannot unmount %s: %s", mountpoint,
                                        failure.text);
                clock_sleep(PAUSE_NS);
                describe_users(unmounting, users, sizeof(users));
        }
        return complain(EXIT_FAILED, "%s is busy, held by %s; end that, or use --force", mountpoint,
                        users[0] ? users : "a process that you cannot see");
}

static bool daemon_is_gone(const struct unmounting *unmounting)
{
        struct pollfd ended = {.fd = unmounting->keeper_fd, .events = POLLIN};
        struct ucred keeper;
        AUTO_CLOSE int fd = -1;

        if (ended.fd >= 0)
                return poll(&ended, 1, (int)(PAUSE_NS / MILLISECOND_NS)) > 0;
        /* The socket listens for as long as any of the daemon's processes holds it. */
        clock_sleep(PAUSE_NS);
        fd = call_connect(unmounting->mount, &keeper);
        return fd < 0 || keeper.pid != unmounting->keeper;
}

static enum exit_code await_daemon(const struct unmounting *unmounting)
{
        const char *mountpoint = unmounting->mount->mountpoint;
        int64_t deadline_ns = clock_monotonic_ns() + EXIT_PATIENCE_SECONDS * SECOND_NS;

        if (unmounting->twin)
                return complain(EXIT_DONE, "%s is unmounted; its daemon stays for %s", mountpoint,
                                unmounting->twin->mountpoint);
        while (!daemon_is_gone(unmounting))
                if (clock_monotonic_ns() > deadline_ns)
                        return complain(EXIT_FAILED,
                                        "%s is unmounted, but its daemon (pid %d) still runs; end "
                                        "any container that has the mount",
                                        mountpoint, (int)unmounting->keeper);
        return EXIT_DONE;
}

/* Returns whether the daemon is known to be dead. Asks the worker nothing, since it may hang. */
static bool find_keeper(struct unmounting *unmounting)
{
        struct ucred keeper;
        AUTO_CLOSE int fd = call_connect(unmounting->mount, &keeper);

        if (fd < 0)
                return fd == -ECONNREFUSED;
        unmounting->keeper = keeper.pid;
        unmounting->keeper_fd = (int)syscall(SYS_pidfd_open, keeper.pid, 0);
        return unmounting->keeper_fd < 0 && errno == ESRCH;
}

static enum exit_code unmount(const struct mount_table *table, const struct mount_entry *mount,
                              bool force)
{
        struct unmounting unmounting = {.table = table, .mount = mount, .keeper_fd = -1};
        enum exit_code code;

        /* Files on a dead mount are lost already, so nobody is worth waiting for. */
        unmounting.force = find_keeper(&unmounting) || force;
        for (size_t i = 0; i < table->count; i++) {
                const struct mount_entry *entry = &table->entries[i];

                if (entry->device == mount->device &&
                    !path_is_within(entry->mountpoint, mount->mountpoint))
                        unmounting.twin = entry;
        }
        code = take_down(&unmounting);
        if (code == EXIT_DONE)
                code = await_daemon(&unmounting);
        cleanup_close(&unmounting.keeper_fd);
        return code;
}

static enum exit_code run(const struct invocation *invocation)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        const char *typed = invocation->operands[0];
        struct location location;
        enum exit_code code = location_read_mounts(&table);

        if (code == EXIT_DONE)
                code = configured_find(&table, invocation, &location);
        if (code != EXIT_DONE)
                return code;
        if (typed && strcmp(location.path, location.mount->root) != 0)
                return complain(EXIT_NO_MOUNT, "%s is not a mount point; did you mean %s?", typed,
                                location.mount->mountpoint);
        if (chdir("/") < 0)
                return complain(EXIT_FAILED, "cannot leave the current folder: %s",
                                error_text(errno));
        return unmount(&table, location.mount, invocation_option(invocation, "force"));
}

static const struct option_row options[] = {
        {.name = "force", .help = "Unmount even if it is busy; open files then give errors"},
        CONFIG_OPTION,
        {0},
};

const struct command command_unmount = {
        .name = "unmount",
        .operands = "[MOUNTPOINT]",
        .max_operands = 1,
        .options = options,
        .summary = "Unmount, and wait until the cache is synced and unlocked",
        .example = "/mnt/data",
        .run = run,
};
