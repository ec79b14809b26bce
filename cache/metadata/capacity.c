#include "capacity.h"

#include <errno.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define PATIENCE_NS SECOND_NS
#define DEFAULT_BLOCK_BYTES 4096

static void ask(struct task *task)
{
        struct capacity *capacity = CONTAINER_OF(task, struct capacity, task);
        struct statvfs figures;
        int result = source_statfs(capacity->source, "/", &figures);
        AUTO_LOCK(&capacity->lock);

        if (result == 0) {
                capacity->figures = figures;
                capacity->expiry_ns = clock_monotonic_ns() + capacity->good_for_ns;
        }
        capacity->asking = false;
        capacity->answers++;
        pthread_cond_broadcast(&capacity->answered);
}

int capacity_init(struct capacity *capacity, struct source *source, int64_t good_for_ns)
{
        *capacity = (struct capacity){
                .source = source,
                .pool = pool_create("statfs", 1),
                .task.run = ask,
                .good_for_ns = good_for_ns,
                .figures = {.f_bsize = DEFAULT_BLOCK_BYTES,
                            .f_frsize = DEFAULT_BLOCK_BYTES,
                            .f_namemax = NAME_MAX},
        };
        pthread_mutex_init(&capacity->lock, NULL);
        clock_condition_init(&capacity->answered);
        return capacity->pool ? 0 : -ENOMEM;
}

void capacity_clear(struct capacity *capacity)
{
        if (capacity->pool)
                pool_destroy(capacity->pool);
        pthread_cond_destroy(&capacity->answered);
        pthread_mutex_destroy(&capacity->lock);
}

void capacity_read(struct capacity *capacity, struct statvfs *figures)
{
        AUTO_LOCK(&capacity->lock);
        uint64_t answers = capacity->answers;

        if (!capacity->asking && clock_monotonic_ns() >= capacity->expiry_ns) {
                capacity->deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
                capacity->asking = pool_submit(capacity->pool, &capacity->task) == 0;
        }
        while (capacity->asking && capacity->answers == answers &&
               clock_condition_wait(&capacity->answered, &capacity->lock, capacity->deadline_ns))
                continue;
        *figures = capacity->figures;
}
