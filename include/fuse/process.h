/* What /proc says about another process or thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct process_status {
        char state; /* R, S, D, Z and so on, as in ps */
        bool dumps_core;
        bool is_doomed; /* A pending signal will end it as soon as it leaves the kernel. */
        unsigned thread_count;
        unsigned descriptor_room; /* Every descriptor's number is below this. */
};

/* For a process id, the state is that of its main thread. */
int process_status_read(pid_t thread, struct process_status *status);
