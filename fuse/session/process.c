#include "fuse/process.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define HARMLESS_BY_DEFAULT                                                                        \
        (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) |   \
         SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

/* 0 if the line has another key. */
static uint64_t number_of(const char *line, const char *key, int base)
{
        size_t length = strlen(key);

        return strncmp(line, key, length) == 0 ? strtoull(line + length, NULL, base) : 0;
}

int process_status_read(pid_t thread, struct process_status *status)
{
        AUTO_FREE char *line = NULL;
        uint64_t pending = 0, harmless = HARMLESS_BY_DEFAULT;
        size_t size = 0;
        char path[64];
        bool whole;
        FILE *file;

        *status = (struct process_status){0};
        snprintf(path, sizeof(path), "/proc/%d/status", thread);
        file = fopen(path, "re");
        if (!file)
                return -errno;
        while (getline(&line, &size, file) > 0) {
                sscanf(line, "State: %c", &status->state);
                status->thread_count |= number_of(line, "Threads:", 10);
                status->descriptor_room |= number_of(line, "FDSize:", 10);
                status->dumps_core |= number_of(line, "CoreDumping:", 10) != 0;
                pending |= number_of(line, "SigPnd:", 16) | number_of(line, "ShdPnd:", 16);
                harmless |= number_of(line, "SigBlk:", 16) | number_of(line, "SigIgn:", 16) |
                            number_of(line, "SigCgt:", 16);
                /* A debugger may discard any other signal. */
                if (number_of(line, "TracerPid:", 10) != 0)
                        harmless |= ~SIGNAL_BIT(SIGKILL);
        }
        whole = feof(file) && status->state != '\0';
        fclose(file);
        status->is_doomed = whole && (pending & ~harmless) != 0;
        return whole ? 0 : -EIO;
}
