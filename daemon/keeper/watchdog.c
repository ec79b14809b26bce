#include "watchdog.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/pool.h"
#include "fuse/process.h"

#define MEALS_PER_PERIOD 4

static bool worker_serves(const struct contract *contract)
{
        struct process_status status;

        return contract->is_ready && process_status_read(contract->worker_pid, &status) == 0 &&
               status.state != 'Z' && status.state != 'X';
}

/* Returns false once the watchdog is stopped. */
static bool await_meal(struct watchdog *watchdog)
{
        int64_t end_ns = clock_monotonic_ns() + watchdog->manager->watchdog_ns / MEALS_PER_PERIOD;
        AUTO_LOCK(&watchdog->mutex);

        while (!watchdog->is_stopped &&
               clock_condition_wait(&watchdog->changed, &watchdog->mutex, end_ns))
                continue;
        return !watchdog->is_stopped;
}

static void *feed(void *argument)
{
        struct watchdog *watchdog = argument;
        unsigned earlier_rounds = 0;

        while (await_meal(watchdog)) {
                unsigned rounds = watchdog->family->rounds;

                if (rounds != earlier_rounds || worker_serves(watchdog->family->contract))
                        notify(watchdog->manager, "WATCHDOG=1");
                earlier_rounds = rounds;
        }
        return NULL;
}

void watchdog_start(struct watchdog *watchdog, const struct manager *manager,
                    const struct family *family)
{
        int result;

        *watchdog = (struct watchdog){
                .manager = manager, .family = family, .mutex = PTHREAD_MUTEX_INITIALIZER};
        if (manager->watchdog_ns == 0)
                return;
        clock_condition_init(&watchdog->changed);
        result = thread_start(&watchdog->thread, "watchdog", feed, watchdog);
        watchdog->has_thread = result == 0;
        if (result == 0)
                return;
        pthread_cond_destroy(&watchdog->changed);
        log_warning("cannot feed the watchdog: %s; running without it", error_text(result));
        notify(manager, "WATCHDOG_USEC=0");
}

void watchdog_stop(struct watchdog *watchdog)
{
        if (!watchdog->has_thread)
                return;
        pthread_mutex_lock(&watchdog->mutex);
        watchdog->is_stopped = true;
        pthread_cond_signal(&watchdog->changed);
        pthread_mutex_unlock(&watchdog->mutex);
        pthread_join(watchdog->thread, NULL);
        pthread_cond_destroy(&watchdog->changed);
}
