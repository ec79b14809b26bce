#include "base/address.h"

#include <errno.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LOOPBACK "127.0.0.1"
#define MAX_HOST_BYTES 255
#define MAX_PORT 65535

static bool is_port(const char *text)
{
        long port = strtol(text, NULL, 10);

        return text[strspn(text, "0123456789")] == '\0' && port >= 1 && port <= MAX_PORT;
}

static int look_up(const char *host, const char *port, bool is_bracketed, struct address *address)
{
        const struct addrinfo hints = {
                .ai_family = is_bracketed ? AF_INET6 : AF_UNSPEC,
                .ai_socktype = SOCK_STREAM,
                .ai_flags = AI_NUMERICSERV | (is_bracketed ? AI_NUMERICHOST : 0),
        };
        struct addrinfo *found, *chosen;
        char number[64];
        int result = getaddrinfo(host, port, &hints, &found);

        if (result != 0)
                return result;
        chosen = found;
        for (struct addrinfo *at = found->ai_next; at; at = at->ai_next)
                if (chosen->ai_family != AF_INET && at->ai_family == AF_INET)
                        chosen = at;
        result = getnameinfo(chosen->ai_addr, chosen->ai_addrlen, number, sizeof(number), NULL, 0,
                             NI_NUMERICHOST);
        if (result == 0) {
                memcpy(&address->socket, chosen->ai_addr, chosen->ai_addrlen);
                address->length = chosen->ai_addrlen;
                snprintf(address->text, sizeof(address->text),
                         chosen->ai_family == AF_INET6 ? "[%s]:%u" : "%s:%u", number,
                         (unsigned)strtol(port, NULL, 10));
        }
        freeaddrinfo(found);
        return result;
}

int address_parse(const char *text, struct address *address, struct failure *failure)
{
        const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
        size_t length = colon ? (size_t)(colon - text) : 0;
        bool is_bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
        char host[MAX_HOST_BYTES + 1] = LOOPBACK;
        int result;

        if (!is_port(port))
                return failure_set(failure, -EINVAL,
                                   "no port from 1 to %d; write it like 9742 or 0.0.0.0:9742",
                                   MAX_PORT);
        if (length > MAX_HOST_BYTES || (!is_bracketed && strcspn(text, ":[]/ ") < length))
                return failure_set(failure, -EINVAL,
                                   "not understood; write PORT, HOST:PORT or [IPV6]:PORT");
        if (is_bracketed)
                snprintf(host, sizeof(host), "%.*s", (int)length - 2, text + 1);
        else if (length > 0)
                snprintf(host, sizeof(host), "%.*s", (int)length, text);
        result = look_up(strcasecmp(host, "localhost") == 0 ? LOOPBACK : host, port, is_bracketed,
                         address);
        if (result != 0)
                return failure_set(failure, -EINVAL, "%s; give one of this machine's addresses",
                                   gai_strerror(result));
        return 0;
}
