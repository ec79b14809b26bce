/* What the keeper does while the mount lasts: restarts and upgrades. */
#pragma once

#include "family.h"

struct supervisor {
        struct family family;
        struct counters *counters;
        int binary_fd;            /* What workers start from, whatever happens to its name. */
        char installed[PATH_MAX]; /* That name, where an upgrade looks. */
        int64_t worker_start_ns;
};

/* Holds on to the running binary, and starts the first worker. */
int supervisor_start(struct supervisor *supervisor, struct failure *failure);
/* Keeps a worker running until the connection closes or a signal asks for the end. */
void supervisor_run(struct supervisor *supervisor);
/* Ends the worker and the holder. Returns false if the worker failed meanwhile. */
bool supervisor_stop(struct supervisor *supervisor);
