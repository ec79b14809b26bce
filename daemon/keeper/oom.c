#include "oom.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/log.h"

int oom_adjust(pid_t process, int adjustment)
{
        AUTO_CLOSE int fd = -1;
        char path[64], before[16] = "";

        snprintf(path, sizeof(path), "/proc/%d/oom_score_adj", process);
        fd = open(path, O_RDWR | O_CLOEXEC);
        if (fd < 0 || pread(fd, before, sizeof(before) - 1, 0) < 0 ||
            dprintf(fd, "%d\n", adjustment) < 0)
                log_debug("cannot write %s", path);
        return (int)strtol(before, NULL, 10);
}
