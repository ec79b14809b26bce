#include "notify.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"

#define MICROSECOND_NS 1000
#define SEND_PATIENCE_SECONDS 30

static int64_t watchdog_ns(void)
{
        const char *pid = getenv("WATCHDOG_PID"), *text = getenv("WATCHDOG_USEC");
        int64_t microseconds = text ? strtoll(text, NULL, 10) : 0;

        if (microseconds <= 0 || microseconds > FOREVER_NS / MICROSECOND_NS ||
            (pid && strtol(pid, NULL, 10) != getpid()))
                return 0;
        return microseconds * MICROSECOND_NS;
}

struct manager notify_find_manager(bool is_foreground)
{
        const char *name = getenv("NOTIFY_SOCKET");
        size_t length = name ? strlen(name) : 0;
        struct manager manager = {0};

        if (is_foreground && length > 1 && length < sizeof(manager.address.sun_path) &&
            (name[0] == '/' || name[0] == '@')) {
                manager.address.sun_family = AF_UNIX;
                memcpy(manager.address.sun_path, name, length);
                if (name[0] == '@')
                        manager.address.sun_path[0] = '\0';
                manager.address_bytes = offsetof(struct sockaddr_un, sun_path) + length;
                manager.watchdog_ns = watchdog_ns();
        }
        unsetenv("NOTIFY_SOCKET");
        unsetenv("WATCHDOG_PID");
        unsetenv("WATCHDOG_USEC");
        return manager;
}

void notify(const struct manager *manager, const char *message)
{
        const struct timeval patience = {.tv_sec = SEND_PATIENCE_SECONDS};
        AUTO_CLOSE int fd = -1;

        if (manager->address_bytes == 0)
                return;
        fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
            TEMP_FAILURE_RETRY(sendto(fd, message, strlen(message), MSG_NOSIGNAL,
                                      (const struct sockaddr *)&manager->address,
                                      manager->address_bytes)) < 0)
                log_warning("cannot tell the service manager %s: %s", message, error_text(errno));
}
