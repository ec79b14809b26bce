#include "base/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"

bool protocol_address(uid_t owner, dev_t device, unsigned place, struct sockaddr_un *address)
{
        char folder[64] = "/run/emberfs";

        if (place > 1)
                return false;
        if (place == 1)
                snprintf(folder, sizeof(folder), "/tmp/emberfs-%u", owner);
        else if (owner != 0)
                snprintf(folder, sizeof(folder), "/run/user/%u/emberfs", owner);
        *address = (struct sockaddr_un){.sun_family = AF_UNIX};
        snprintf(address->sun_path, sizeof(address->sun_path), "%s/%u-%u.sock", folder,
                 major(device), minor(device));
        return true;
}

static int connect_to(const struct sockaddr_un *address, uid_t owner, int patience_seconds,
                      struct ucred *keeper)
{
        const struct timeval patience = {.tv_sec = patience_seconds};
        AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        socklen_t size = sizeof(*keeper);

        if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
            setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
            connect(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
            getsockopt(fd, SOL_SOCKET, SO_PEERCRED, keeper, &size) < 0)
                return -errno;
        return keeper->uid == 0 || keeper->uid == owner ? take_fd(&fd) : -EPERM;
}

int protocol_connect(const struct mount_entry *mount, int patience_seconds, struct ucred *keeper)
{
        uid_t owner = mount_entry_owner(mount);
        struct sockaddr_un address;
        int error = -ENOENT;

        for (unsigned place = 0; protocol_address(owner, mount->device, place, &address); place++) {
                int fd = connect_to(&address, owner, patience_seconds, keeper);

                if (fd >= 0)
                        return fd;
                if (error == -ENOENT)
                        error = fd;
        }
        return error;
}

/* Not json_dumps(), which drops part of a key in silence if its buffer cannot grow. */
char *protocol_line(const json_t *message, size_t *length)
{
        size_t size = message ? json_dumpb(message, NULL, 0, JSON_COMPACT) : 0;
        char *line = size ? malloc(size + 1) : NULL;

        if (!line || json_dumpb(message, line, size, JSON_COMPACT) != size) {
                free(line);
                return NULL;
        }
        line[size] = '\n';
        *length = size + 1;
        return line;
}
