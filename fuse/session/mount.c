/* Mounting and unmounting, by system call or through fusermount3. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/mount_table.h"
#include "fuse/connection.h"

#define HELPER "fusermount3"

/* One socket is the helper's standard input, over which it sends the device; a pipe takes its
 * complaints. Returns a negative errno or the helper's id. */
static pid_t helper_start(char *const arguments[], int socket_fd, int complaint_fd)
{
        char *const environment[] = {"_FUSE_COMMFD=0", NULL};
        posix_spawn_file_actions_t actions;
        pid_t helper = 0;
        int error = posix_spawn_file_actions_init(&actions);

        if (error != 0)
                return -error;
        if (socket_fd >= 0)
                error = posix_spawn_file_actions_adddup2(&actions, socket_fd, STDIN_FILENO);
        if (error == 0)
                error = posix_spawn_file_actions_adddup2(&actions, complaint_fd, STDERR_FILENO);
        if (error == 0)
                error = posix_spawnp(&helper, HELPER, &actions, NULL, arguments, environment);
        posix_spawn_file_actions_destroy(&actions);
        return error != 0 ? -error : helper;
}

static int helper_run(char *const arguments[], int socket_fd, const char *remedy,
                      struct failure *failure)
{
        AUTO_CLOSE int complaint_fd = -1;
        char complaint[512] = "";
        int ends[2], status = 0;
        pid_t helper;

        if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) {
                helper = -errno;
        } else {
                complaint_fd = ends[0];
                helper = helper_start(arguments, socket_fd, ends[1]);
                close(ends[1]);
        }
        if (helper < 0)
                return failure_set(failure, helper,
                                   "cannot run " HELPER ": %s; install fuse3, or run as root",
                                   error_text(helper));
        if (TEMP_FAILURE_RETRY(waitpid(helper, &status, 0)) == helper && status == 0)
                return 0;
        if (read(complaint_fd, complaint, sizeof(complaint) - 1) <= 0)
                snprintf(complaint, sizeof(complaint), HELPER " failed");
        complaint[strcspn(complaint, "\n")] = '\0';
        if (strstr(complaint, "username"))
                remedy = "give this user id a name in /etc/passwd, or run as root";
        return failure_set(failure, -EPERM, "%s; %s", complaint, remedy);
}

static int receive_descriptor(int socket_fd)
{
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
        char byte;
        struct iovec part = {&byte, 1};
        struct msghdr message = {.msg_iov = &part,
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof(control)};
        const struct cmsghdr *header;
        int fd;

        if (recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) < 0)
                return -errno;
        header = CMSG_FIRSTHDR(&message);
        if (!header || header->cmsg_type != SCM_RIGHTS)
                return -EPROTO;
        memcpy(&fd, CMSG_DATA(header), sizeof(fd));
        return fd;
}

#define HELPER_OPTIONS_BYTES (2 * PATH_MAX + 128)

static void helper_options(char text[HELPER_OPTIONS_BYTES],
                           const struct connection_options *options)
{
        text += snprintf(text, HELPER_OPTIONS_BYTES, "nosuid,nodev,%s%s%ssubtype=emberfs,fsname=",
                         options->read_only ? "ro," : "", options->no_exec ? "noexec," : "",
                         options->allow_other ? "allow_other," : "");
        for (size_t i = 0; i < PATH_MAX && options->source[i]; i++) {
                if (options->source[i] == ',' || options->source[i] == '\\')
                        *text++ = '\\';
                *text++ = options->source[i];
        }
        *text = '\0';
}

static int refuse_mount(const char *mountpoint, int error, struct failure *failure)
{
        return failure_set(failure, error, "cannot mount on %s: %s; %s", mountpoint,
                           error_text(error),
                           error == -EPERM || error == -EACCES
                                   ? "mounting needs CAP_SYS_ADMIN, so give the container that"
                                   : "see dmesg, and check the limit on open files");
}

static int mount_as_user(const struct connection_options *options, struct failure *failure)
{
        char text[HELPER_OPTIONS_BYTES];
        char *const arguments[] = {HELPER, "-o", text, "--", (char *)options->mountpoint, NULL};
        int ends[2], result;

        helper_options(text, options);
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
                return refuse_mount(options->mountpoint, -errno, failure);
        result = helper_run(arguments, ends[1],
                            options->allow_other ? "use a folder of your own, and put "
                                                   "user_allow_other in /etc/fuse.conf"
                                                 : "use a folder of your own, or run as root",
                            failure);
        close(ends[1]);
        if (result == 0) {
                result = receive_descriptor(ends[0]);
                if (result < 0) {
                        connection_unmount(options->mountpoint, NULL);
                        refuse_mount(options->mountpoint, result, failure);
                }
        }
        close(ends[0]);
        return result;
}

int connection_mount(const struct connection_options *options, struct failure *failure)
{
        unsigned long flags = MS_NOSUID | MS_NODEV | (options->read_only ? MS_RDONLY : 0) |
                              (options->no_exec ? MS_NOEXEC : 0);
        AUTO_CLOSE int fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
        char text[128];

        /* An old fusermount3 opens the device with its own rights. */
        if (fd < 0 && (errno != EACCES || geteuid() == 0))
                return failure_set(failure, -errno,
                                   "cannot open /dev/fuse: %s; run 'modprobe fuse', or give the "
                                   "container that device",
                                   error_text(errno));
        if (geteuid() != 0)
                return mount_as_user(options, failure);

        snprintf(text, sizeof(text), "fd=%d,rootmode=%o,user_id=%u,group_id=%u%s", fd, S_IFDIR,
                 getuid(), getgid(), options->allow_other ? ",allow_other" : "");
        if (mount(options->source, options->mountpoint, MOUNT_TYPE_EMBERFS, flags, text) < 0)
                return refuse_mount(options->mountpoint, -errno, failure);
        return take_fd(&fd);
}

int connection_unmount(const char *mountpoint, struct failure *failure)
{
        char *const arguments[] = {HELPER, "-u", "-z", "--", (char *)mountpoint, NULL};

        if (geteuid() != 0)
                return helper_run(arguments, -1, "have root run 'umount -l' on it", failure);
        if (umount2(mountpoint, MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
                return failure_set(failure, -errno, "cannot unmount %s: %s; run 'umount -l' on it",
                                   mountpoint, error_text(errno));
        return 0;
}
