#include "base/protocol.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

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
