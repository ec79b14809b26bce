/* The keeper's children: starting a worker, noticing its end, and keeping one holder. */
#pragma once

#include "../contract.h"

struct family {
        struct contract *contract;
        int region_fd;
        char *const *worker_arguments;

        pid_t holder; /* The one whose table the next worker gets, or 0. */
        pid_t retiring_holder;
        bool worker_is_reaped;
        int worker_status; /* From waitpid(), once it is reaped. */
        bool worker_dumped_core;
        bool wants_end; /* What signals asked for. */
        bool wants_upgrade;
        _Atomic unsigned rounds; /* Of family_wait(), for the watchdog's thread. */
};

/* Blocks the signals that family_wait() takes. */
void family_block_signals(void);
/* Waits for a signal, at most that long, and looks after the holders. */
void family_wait(struct family *family, int64_t patience_ns);

/* Starts a worker from that binary, and waits until it is ready. On failure it has ended. */
int family_start_worker(struct family *family, int binary_fd, int64_t patience_ns,
                        struct failure *failure);
bool family_worker_lives(struct family *family);
/* Asks the worker to end, kills it after that long, and returns once K1 holds. */
void family_end_worker(struct family *family, int64_t patience_ns);
/* How it ended: "was killed by signal 9", for example. */
void family_describe_end(const struct family *family, char *text, size_t size);
/* After the last worker. */
void family_dissolve(struct family *family);
