/* Threads that run tasks in order of arrival. They start on demand and end when idle. */
#pragma once

#include <pthread.h>

struct pool;

struct task {
        void (*run)(struct task *task);
        struct task *next;
};

/* Returns NULL without memory. */
struct pool *pool_create(const char *name, unsigned max_threads);
/* On 0, run() is called once on one of the pool's threads; keep the task alive until then. */
int pool_submit(struct pool *pool, struct task *task);
/* Waits for every task, then frees the pool. */
void pool_destroy(struct pool *pool);

/* Starts a named thread with a small stack and asynchronous signals blocked. It is detached if
 * thread is NULL. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
