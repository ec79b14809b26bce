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

char *protocol_line(const json_t *message, size_t *length)
{
        char *line = message ? json_dumps(message, JSON_COMPACT) : NULL;

        if (!line)
                return NULL;
        *length = strlen(line) + 1;
        line[*length - 1] = '\n';
        return line;
}
