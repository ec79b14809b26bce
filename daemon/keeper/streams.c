#include "streams.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "base/log.h"
#include "fuse/process.h"

void streams_drop_inherited(void)
{
        struct process_status status;
        unsigned room = process_status_read(getpid(), &status) == 0 ? status.descriptor_room
                                                                    : descriptors_limit();

        for (int fd = STDERR_FILENO + 1; fd < (int)room; fd++)
                close(fd);
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
                if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
                        break;
}

void streams_log_to_caller(const struct settings *settings)
{
        log_open(settings->foreground ? settings->log_level : MIN(settings->log_level, LOG_WARNING),
                 false);
}

void streams_let_go(const struct settings *settings)
{
        AUTO_CLOSE int nothing = -1;

        log_open(settings->log_level, !settings->foreground);
        if (settings->foreground)
                return;
        nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        /* Without /dev/null, any descriptor that refuses writes will keep the numbers taken. */
        if (nothing < 0)
                nothing = open("/", O_PATH | O_CLOEXEC);
        for (int fd = 0; nothing >= 0 && fd <= STDERR_FILENO; fd++)
                dup2(nothing, fd);
}
