/* A disk's state, and calls on it with a deadline.
 *
 * K1: a disk stays failed while a call that missed its deadline is still running, so a late punch
 *     or write cannot hit what was cached after it. */
#include "disk.h"

#include "base/cleanup.h"
#include "base/log.h"

const char *disk_state_name(enum disk_state state)
{
        static const char *const names[] = {
                [DISK_OK] = "ok", [DISK_FULL] = "full", [DISK_FAILED] = "failed"};

        return names[state];
}

static void log_state(const struct disk *disk, enum disk_state state, int error)
{
        if (state == DISK_OK)
                log_info("cache disk %s works again; caching resumes", disk->path);
        else if (state == DISK_FULL)
                log_warning("cache disk %s is full; what does not fit is read from the source",
                            disk->path);
        else
                log_error("cache disk %s has failed: %s; reading from the source until it works "
                          "again",
                          disk->path, error == -ETIMEDOUT ? "it stalls" : error_text(error));
}

void disk_set_state(struct disk *disk, enum disk_state state, int error)
{
        if (atomic_exchange(&disk->state, state) != state)
                log_state(disk, state, error);
}

int64_t disk_judge(struct disk *disk, int64_t result)
{
        enum disk_state sound = DISK_OK;

        switch (result < 0 ? -result : 0) {
        case ENOSPC:
        case EDQUOT:
                space_exhausted(disk);
                if (atomic_compare_exchange_strong(&disk->state, &sound, DISK_FULL))
                        log_state(disk, DISK_FULL, -ENOSPC);
                return -ENOSPC;
        case EIO:
        case EROFS:
        case ETIMEDOUT:
        case EUCLEAN:
        case EBADMSG:
        case ENODEV:
        case ENXIO:
        case ENOTCONN:
        case ESTALE:
                disk_set_state(disk, DISK_FAILED, (int)result);
                return result;
        default:
                return result;
        }
}

bool store_is_stalled(struct store *store, unsigned disk)
{
        return store->disks[disk].stuck_calls > 0;
}

void store_call_unref(struct store_call *call)
{
        if (atomic_fetch_sub(&call->references, 1) > 1)
                return;
        pthread_cond_destroy(&call->ended);
        pthread_mutex_destroy(&call->mutex);
        call->destroy(call);
}

static void run_call(struct task *task)
{
        struct store_call *call = CONTAINER_OF(task, struct store_call, task);
        struct disk *disk = call->disk;
        int64_t result = call->run(call);

        pthread_mutex_lock(&call->mutex);
        bool abandoned = call->abandoned;
        call->result = result;
        call->running = false;
        /* A waiting caller still has its reference, and so is the one that destroys the call. */
        if (!abandoned)
                atomic_fetch_sub(&call->references, 1);
        pthread_cond_signal(&call->ended);
        pthread_mutex_unlock(&call->mutex);
        if (abandoned) {
                store_call_unref(call);
                atomic_fetch_sub(&disk->stuck_calls, 1);
        }
}

void store_call_init(struct store_call *call, int64_t (*run)(struct store_call *call),
                     void (*destroy)(struct store_call *call))
{
        *call = (struct store_call){
                .run = run, .destroy = destroy, .task.run = run_call, .references = 1};
        pthread_mutex_init(&call->mutex, NULL);
        clock_condition_init(&call->ended);
}

int64_t disk_call(struct disk *disk, struct store_call *call, int64_t timeout_ns)
{
        /* Time counts in slices, so that a stopped process or a paused machine uses up only one. */
        int64_t slice_ns = MIN(timeout_ns, SECOND_NS);

        call->disk = disk;
        call->running = true;
        atomic_fetch_add(&call->references, 1);
        int result = pool_submit(disk->pool, &call->task);
        if (result < 0) {
                atomic_fetch_sub(&call->references, 1);
                return result;
        }

        AUTO_LOCK(&call->mutex);
        while (call->running && timeout_ns > 0)
                if (!clock_condition_wait(&call->ended, &call->mutex,
                                          clock_monotonic_ns() + slice_ns))
                        timeout_ns -= slice_ns;
        if (!call->running)
                return call->result;
        call->abandoned = true;
        atomic_fetch_add(&disk->stuck_calls, 1);
        return -ETIMEDOUT;
}

int64_t store_call_run(struct store *store, unsigned disk, struct store_call *call)
{
        if (store->disks[disk].state == DISK_FAILED)
                return -EIO;
        int64_t result = disk_call(&store->disks[disk], call, store->deadline_ns);
        return result == -ETIMEDOUT ? disk_judge(&store->disks[disk], result) : result;
}
