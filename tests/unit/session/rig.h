/* A real mount in the test's own namespace, with workers and callers as child processes.
 *
 * Its filesystem has only LOOKUP and SETXATTR, and both answer RIG_ANSWER. A LOOKUP of a name that
 * starts with "held", and any SETXATTR, first waits for the gate. */
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#define RIG_ANSWER EDOM
/* The answer if a note or a value was not as it had been written. */
#define RIG_DAMAGE EILSEQ

/* Shared by all the processes. */
struct rig_board {
        atomic_uint runs;
        atomic_uint replays;
        atomic_uint interrupts; /* Runs that saw request_is_interrupted(). */
        atomic_uint stops;      /* Workers that are back from session_stop(). */
        atomic_bool was_idle;   /* What it returned. */
        atomic_bool gate_is_open;
};

/* Returns NULL, and says why, where mounting is not allowed. */
struct rig_board *rig_mount(void);
void rig_unmount(void);
/* It stops its session on SIGTERM or an unmount, and exits with 0. */
pid_t rig_start_worker(void);
/* These exit with their call's errno, and handle SIGUSR1. */
pid_t rig_look_up(const char *name);
pid_t rig_set_large_attribute(void);

void rig_await(const atomic_uint *count, unsigned least);
/* Returns the exit code, or the signal as a negative number. */
int rig_outcome(pid_t child);
void rig_kill(pid_t child);
