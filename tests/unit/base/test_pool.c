#include <signal.h>
#include <stdatomic.h>

#include "../unit.h"
#include "base/macros.h"
#include "base/pool.h"

#define THREAD_COUNT 4

static struct task tasks[200];
static struct task *finished[ARRAY_LENGTH(tasks)];
static atomic_size_t finished_count;
static pthread_barrier_t barrier;

static void finish(struct task *task)
{
        finished[finished_count++] = task;
}

static void meet_the_others(struct task *task)
{
        pthread_barrier_wait(&barrier);
        finish(task);
}

static void run_every_task(unsigned max_threads, void (*run)(struct task *))
{
        struct pool *pool = pool_create("test", max_threads);

        for (size_t i = 0; i < ARRAY_LENGTH(tasks); i++) {
                tasks[i].run = run;
                ck_assert_int_eq(pool_submit(pool, &tasks[i]), 0);
        }
        pool_destroy(pool);
        ck_assert_uint_eq(finished_count, ARRAY_LENGTH(tasks));
}

START_TEST(one_thread_runs_tasks_in_order_of_arrival)
{
        run_every_task(1, finish);
        for (size_t i = 0; i < ARRAY_LENGTH(tasks); i++)
                ck_assert_ptr_eq(finished[i], &tasks[i]);
}
END_TEST

START_TEST(blocked_tasks_do_not_hold_up_others_below_the_limit)
{
        pthread_barrier_init(&barrier, NULL, THREAD_COUNT);
        run_every_task(THREAD_COUNT, meet_the_others);
}
END_TEST

static void *check_name_and_signals(void *argument)
{
        char name[16];
        sigset_t blocked;

        pthread_getname_np(pthread_self(), name, sizeof(name));
        ck_assert_str_eq(name, "a-name-that-is-");
        pthread_sigmask(SIG_BLOCK, NULL, &blocked);
        ck_assert(sigismember(&blocked, SIGTERM));
        ck_assert(!sigismember(&blocked, SIGSEGV));
        return argument;
}

START_TEST(a_thread_is_named_and_leaves_signals_to_its_starter)
{
        pthread_t thread;
        sigset_t blocked;
        void *result;

        ck_assert_int_eq(
                thread_start(&thread, "a-name-that-is-too-long", check_name_and_signals, tasks), 0);
        pthread_join(thread, &result);
        ck_assert_ptr_eq(result, tasks);
        pthread_sigmask(SIG_BLOCK, NULL, &blocked);
        ck_assert(!sigismember(&blocked, SIGTERM));
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, one_thread_runs_tasks_in_order_of_arrival);
        tcase_add_test(tests, blocked_tasks_do_not_hold_up_others_below_the_limit);
        tcase_add_test(tests, a_thread_is_named_and_leaves_signals_to_its_starter);
}
