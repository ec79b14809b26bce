/* J1: no caller reads /proc itself, since that may wait for an answer of this mount.
 * J2: a thread that keeps calling waits only at its first call; later look-ups run behind it. One
 *     that has paused waits again, since its id may have gone to another process.
 * J3: a look-up that hangs is waited for once, and for PATIENCE_NS at most. */
#include "jobs.h"

#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/pool.h"

#define GROUP_COUNT 256
#define GROUP_SIZE 8
#define MAX_THREADS 16
#define FRESH_NS SECOND_NS
#define PATIENCE_NS (500 * MILLISECOND_NS)

/* Its group's mutex guards it. */
struct entry {
        struct task task;
        struct group *group;
        pid_t tid;
        uid_t uid;
        bool pending;
        bool overdue;
        bool is_doubtful; /* The job may be that of an earlier thread with this id. */
        int64_t asked_ns;
        int64_t used_ns;
        struct job job;
};

struct group {
        struct jobs *jobs;
        pthread_mutex_t mutex;
        pthread_cond_t answered;
        struct entry entries[GROUP_SIZE];
};

struct jobs {
        struct job (*look_up)(pid_t tid);
        struct pool *pool;
        atomic_uint overdue_count;
        struct group groups[GROUP_COUNT];
};

struct jobs *jobs_create(struct job (*look_up)(pid_t tid))
{
        AUTO_FREE struct jobs *jobs = calloc(1, sizeof(*jobs));

        if (!jobs)
                return NULL;
        jobs->look_up = look_up;
        jobs->pool = pool_create("jobs", MAX_THREADS);
        if (!jobs->pool)
                return NULL;
        for (struct group *group = jobs->groups; group < jobs->groups + GROUP_COUNT; group++) {
                group->jobs = jobs;
                pthread_mutex_init(&group->mutex, NULL);
                clock_condition_init(&group->answered);
        }
        return take_pointer(&jobs);
}

void jobs_destroy(struct jobs *jobs)
{
        if (jobs)
                pool_destroy(jobs->pool);
        free(jobs);
}

static void answer(struct task *task)
{
        struct entry *entry = CONTAINER_OF(task, struct entry, task);
        struct group *group = entry->group;
        struct job job = group->jobs->look_up(entry->tid);

        AUTO_LOCK(&group->mutex);
        entry->job = job;
        if (entry->overdue)
                group->jobs->overdue_count--;
        entry->pending = entry->overdue = entry->is_doubtful = false;
        pthread_cond_broadcast(&group->answered);
}

static bool is_for(const struct entry *entry, const struct caller *caller)
{
        return entry->tid == caller->tid && entry->uid == caller->uid;
}

/* NULL if all of the group are being looked up. */
static struct entry *find_entry(struct group *group, const struct caller *caller)
{
        struct entry *oldest = NULL;

        for (struct entry *entry = group->entries; entry < group->entries + GROUP_SIZE; entry++) {
                if (is_for(entry, caller))
                        return entry;
                if (!entry->pending && (!oldest || entry->used_ns < oldest->used_ns))
                        oldest = entry;
        }
        if (oldest)
                *oldest = (struct entry){.task.run = answer,
                                         .group = group,
                                         .tid = caller->tid,
                                         .uid = caller->uid,
                                         .asked_ns = -FRESH_NS,
                                         .used_ns = -FRESH_NS};
        return oldest;
}

static void await_answer(struct group *group, struct entry *entry, const struct caller *caller)
{
        while (is_for(entry, caller) && entry->pending && !entry->overdue) {
                /* With every thread stuck, no answer can come. */
                bool in_time = group->jobs->overdue_count < MAX_THREADS &&
                               clock_condition_wait(&group->answered, &group->mutex,
                                                    entry->asked_ns + PATIENCE_NS);

                if (!in_time && is_for(entry, caller) && entry->pending && !entry->overdue) {
                        entry->overdue = true;
                        group->jobs->overdue_count++;
                }
        }
}

struct job jobs_find(struct jobs *jobs, const struct caller *caller)
{
        /* A caller from a PID namespace that we cannot see into. */
        if (caller->tid <= 0)
                return (struct job){0};

        struct group *group = &jobs->groups[caller->tid % GROUP_COUNT];
        int64_t now_ns = clock_monotonic_ns();
        AUTO_LOCK(&group->mutex);
        struct entry *entry = find_entry(group, caller);
        if (!entry)
                return (struct job){0};

        entry->is_doubtful |= now_ns - entry->used_ns >= FRESH_NS;
        entry->used_ns = now_ns;
        if (!entry->pending && now_ns - entry->asked_ns >= FRESH_NS) {
                entry->asked_ns = now_ns;
                entry->pending = pool_submit(jobs->pool, &entry->task) == 0;
        }
        if (entry->is_doubtful)
                await_answer(group, entry, caller);
        return is_for(entry, caller) ? entry->job : (struct job){0};
}
