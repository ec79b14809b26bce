/* A program run without a shell, whose output is kept in memory. Safe among threads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct child {
        pid_t pid;
        int output_fd;
        int errors_fd;
};

#define CHILD_NONE ((struct child){.output_fd = -1, .errors_fd = -1})

/* It gets no environment and none of our descriptors, and dies with the calling thread. With
 * own_group, child_clear() also ends whatever it has started. */
int child_start(struct child *child, const char *const *arguments, bool own_group);
/* Returns its exit code, 128 plus the signal that ended it, or -ETIMEDOUT. */
int child_wait(struct child *child, int64_t deadline_ns);
/* Kills it if it still runs, and waits at most a second: a call on a dead source may never end. */
void child_clear(struct child *child);

#define AUTO_CHILD __attribute__((cleanup(child_clear)))
