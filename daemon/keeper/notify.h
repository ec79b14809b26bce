/* What the keeper tells a service manager, by the datagrams of sd_notify(3). */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* All zeros is nobody. */
struct manager {
        struct sockaddr_un address;
        socklen_t address_bytes;
        int64_t watchdog_ns; /* 0 without a watchdog */
};

/* Takes the manager's variables out of the environment, so that no child inherits them. A daemon in
 * the background is not the service that they were meant for, and gets nobody. */
struct manager notify_find_manager(bool is_foreground);
/* For any thread. The message is lines such as "READY=1". */
void notify(const struct manager *manager, const char *message);
