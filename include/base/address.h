/* A TCP address to listen on, as people type it. */
#pragma once

#include <sys/socket.h>

#include "base/failure.h"

struct address {
        struct sockaddr_storage socket;
        socklen_t length; /* 0 where there is no address */
        char text[80];    /* Numeric, so it parses again without a name service. */
};

/* Reads PORT, HOST:PORT or [IPV6]:PORT. HOST defaults to loopback. A name is looked up, which may
 * block, and its IPv4 address is preferred. */
int address_parse(const char *text, struct address *address, struct failure *failure);
