/* Feeds a service manager's watchdog.
 *
 * A hungry watchdog kills the keeper, which ends every open file. So it goes hungry only when the
 * mount is lost anyway: no worker serves, and the keeper has stopped trying to start one. It is fed
 * from a thread, since the keeper itself may wait on a stalled disk while the worker serves. */
#pragma once

#include <pthread.h>

#include "family.h"
#include "notify.h"

struct watchdog {
        const struct manager *manager;
        const struct family *family;
        bool has_thread;
        pthread_t thread;
        pthread_mutex_t mutex;
        pthread_cond_t changed;
        bool is_stopped; /* under the mutex */
};

/* Does nothing if the manager has no watchdog. */
void watchdog_start(struct watchdog *watchdog, const struct manager *manager,
                    const struct family *family);
void watchdog_stop(struct watchdog *watchdog);
