/* P1: the mutex guards everything in a pool but its name and limit.
 * P2: while a task is queued, the pool has at least one thread.
 * P3: each thread that ends joins the one that ended before it, and pool_destroy() joins the last,
 *     so no thread outlives its pool. */
#include "base/pool.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"

#define NAME_BYTES 16 /* The kernel's limit. */
#define STACK_BYTES MIB
#define IDLE_NS (10 * SECOND_NS)

struct pool {
        pthread_mutex_t mutex;
        pthread_cond_t work_came;
        pthread_cond_t thread_ended;
        struct task *first;
        struct task *last;
        size_t queued_count;
        unsigned thread_count;
        unsigned idle_count;
        unsigned max_threads;
        bool closing;
        bool has_ended_thread;
        pthread_t ended_thread;
        char name[NAME_BYTES];
};

struct start {
        void *(*run)(void *);
        void *argument;
        char name[NAME_BYTES];
};

static void *run_named(void *argument)
{
        struct start start = *(struct start *)argument;

        free(argument);
        pthread_setname_np(pthread_self(), start.name);
        return start.run(start.argument);
}

static void block_asynchronous_signals(sigset_t *before)
{
        static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
        sigset_t blocked;

        sigfillset(&blocked);
        for (size_t i = 0; i < ARRAY_LENGTH(faults); i++)
                sigdelset(&blocked, faults[i]);
        pthread_sigmask(SIG_SETMASK, &blocked, before);
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
        struct start *start = malloc(sizeof(*start));
        pthread_attr_t attributes;
        pthread_t detached;
        sigset_t signals;
        int error;

        if (!start)
                return -ENOMEM;
        *start = (struct start){.run = run, .argument = argument};
        snprintf(start->name, sizeof(start->name), "%s", name);
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, STACK_BYTES);
        if (!thread)
                pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
        block_asynchronous_signals(&signals);
        error = pthread_create(thread ? thread : &detached, &attributes, run_named, start);
        pthread_sigmask(SIG_SETMASK, &signals, NULL);
        pthread_attr_destroy(&attributes);
        if (error)
                free(start);
        return -error;
}

struct pool *pool_create(const char *name, unsigned max_threads)
{
        struct pool *pool = calloc(1, sizeof(*pool));

        if (!pool)
                return NULL;
        pthread_mutex_init(&pool->mutex, NULL);
        clock_condition_init(&pool->work_came);
        clock_condition_init(&pool->thread_ended);
        pool->max_threads = MAX(max_threads, 1);
        snprintf(pool->name, sizeof(pool->name), "%s", name);
        return pool;
}

/* Returns NULL when the thread should end. */
static struct task *wait_for_task(struct pool *pool)
{
        int64_t deadline_ns = clock_monotonic_ns() + IDLE_NS;
        bool in_time = true;
        struct task *task;

        pool->idle_count++;
        while (!pool->first && !pool->closing && in_time)
                in_time = clock_condition_wait(&pool->work_came, &pool->mutex, deadline_ns);
        pool->idle_count--;
        task = pool->first;
        if (task) {
                pool->first = task->next;
                pool->queued_count--;
        }
        return task;
}

static void *serve(void *argument)
{
        struct pool *pool = argument;
        struct task *task;
        pthread_t earlier;
        bool has_earlier;

        pthread_mutex_lock(&pool->mutex);
        while ((task = wait_for_task(pool))) {
                pthread_mutex_unlock(&pool->mutex);
                task->run(task);
                pthread_mutex_lock(&pool->mutex);
        }
        earlier = pool->ended_thread;
        has_earlier = pool->has_ended_thread;
        pool->ended_thread = pthread_self();
        pool->has_ended_thread = true;
        pool->thread_count--;
        pthread_cond_signal(&pool->thread_ended);
        pthread_mutex_unlock(&pool->mutex);
        if (has_earlier)
                pthread_join(earlier, NULL);
        return NULL;
}

int pool_submit(struct pool *pool, struct task *task)
{
        AUTO_LOCK(&pool->mutex);

        if (pool->queued_count >= pool->idle_count && pool->thread_count < pool->max_threads) {
                pthread_t thread;
                int error = thread_start(&thread, pool->name, serve, pool);

                if (!error)
                        pool->thread_count++;
                else if (pool->thread_count == 0)
                        return error;
        }
        task->next = NULL;
        if (pool->first)
                pool->last->next = task;
        else
                pool->first = task;
        pool->last = task;
        pool->queued_count++;
        pthread_cond_signal(&pool->work_came);
        return 0;
}

void pool_destroy(struct pool *pool)
{
        if (!pool)
                return;
        pthread_mutex_lock(&pool->mutex);
        pool->closing = true;
        pthread_cond_broadcast(&pool->work_came);
        while (pool->thread_count > 0)
                pthread_cond_wait(&pool->thread_ended, &pool->mutex);
        pthread_mutex_unlock(&pool->mutex);
        if (pool->has_ended_thread)
                pthread_join(pool->ended_thread, NULL);
        pthread_cond_destroy(&pool->work_came);
        pthread_cond_destroy(&pool->thread_ended);
        pthread_mutex_destroy(&pool->mutex);
        free(pool);
}
