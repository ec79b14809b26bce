/* The listening socket's place in the filesystem.
 *
 * Its name comes from the mount's device number, which the kernel gives to the next mount the
 * moment this one ends. So names change only under the folder's lock, which others cannot take,
 * since they may not read the folder. */
#include "control.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "base/protocol.h"

#define FOLDER_MODE 0711

static int lock_folder(const struct sockaddr_un *address)
{
        char folder[PATH_BYTES];
        struct stat status;
        AUTO_CLOSE int fd = -1;

        path_parent(folder, address->sun_path);
        if (mkdir(folder, FOLDER_MODE) < 0 && errno != EEXIST)
                return -errno;
        fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &status) < 0)
                return -errno;
        if (status.st_uid != geteuid())
                return -EPERM;
        if (fchmod(fd, FOLDER_MODE) < 0 || flock(fd, LOCK_EX) < 0)
                return -errno;
        return take_fd(&fd);
}

static int listen_at(struct control_socket *listener, mode_t mode)
{
        const char *name = path_name(listener->address.sun_path);
        AUTO_CLOSE int folder = lock_folder(&listener->address);
        AUTO_CLOSE int fd = -1;
        struct stat status;

        if (folder < 0)
                return folder;
        unlinkat(folder, name, 0);
        fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd < 0 ||
            bind(fd, (struct sockaddr *)&listener->address, sizeof(listener->address)) < 0)
                return -errno;
        if (fchmodat(folder, name, mode, 0) < 0 || fstatat(folder, name, &status, 0) < 0 ||
            listen(fd, SOMAXCONN) < 0) {
                int error = -errno;

                unlinkat(folder, name, 0);
                return error;
        }
        listener->inode = status.st_ino;
        listener->fd = take_fd(&fd);
        return 0;
}

int control_socket_create(dev_t device, bool allow_other, struct control_socket *listener,
                          struct failure *failure)
{
        int error = -ENOENT;

        *listener = (struct control_socket){.fd = -1};
        for (unsigned place = 0; protocol_address(getuid(), device, place, &listener->address);
             place++) {
                error = listen_at(listener, allow_other ? 0666 : 0600);
                if (error == 0)
                        return 0;
        }
        return failure_set(
                failure, error,
                "cannot make the control socket %s: %s; its folder must be yours and writable",
                listener->address.sun_path, error_text(error));
}

static void remove_name(const struct control_socket *listener)
{
        const char *name = path_name(listener->address.sun_path);
        AUTO_CLOSE int folder = lock_folder(&listener->address);
        struct stat status;

        if (folder >= 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_ino == listener->inode)
                unlinkat(folder, name, 0);
}

void control_socket_remove(struct control_socket *listener)
{
        if (listener->fd < 0)
                return;
        /* While the socket is open, no other file can have its inode number. */
        remove_name(listener);
        close(take_fd(&listener->fd));
}
