#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#include "../../../cache/usage/jobs.h"
#include "../../../cache/usage/rows.h"
#include "../unit.h"
#include "base/cleanup.h"
#include "base/macros.h"

#define POD "0a1b2c3d-1111-2222-3333-444455556666"

static const struct {
        const char *line, *job;
} cgroups[] = {
        {"4:freezer:/slurm/uid_1000/job_71/step_0", "71"},
        {"4:memory:/slurm_node1/uid_1000/job_72", "72"},
        {"0::/system.slice/slurmstepd.scope/job_73/step_batch/user/task_0", "73"},
        {"0::/kubepods/burstable/pod" POD "/abc", POD},
        {"0::/kubepods.slice/kubepods-pod0a1b2c3d_1111_2222_3333_444455556666.slice/a.scope", POD},
        {"0::/../../pod" POD "/abc", POD},
        {"0::/system.slice/slurmstepd.scope/system", ""},
        {"0::/slurm/job_7x", ""},
        {"0::/user.slice/job_7", ""},
        {"0::/machine.slice/libpod-" POD ".scope", ""},
};

static struct rows_record record;
static struct rows rows = {&record, PTHREAD_MUTEX_INITIALIZER};
static sem_t released;

START_TEST(a_cgroup_names_its_job_or_pod)
{
        struct job job = {0};

        if (!job_from_slurm_cgroup(cgroups[_i].line, &job))
                job_from_pod_cgroup(cgroups[_i].line, &job);
        ck_assert_str_eq(job.name, cgroups[_i].job);
}
END_TEST

/* Counts one byte for each of many names, and returns how many got a row. */
static size_t flood(uid_t uid, const char *prefix, int64_t now_seconds)
{
        size_t entered = 0;

        for (size_t i = 0; i < ROWS_COUNT; i++) {
                char name[32];
                size_t length = (size_t)snprintf(name, sizeof(name), "%s%zu", prefix, i);
                uint64_t key = rows_enter(&rows, uid, name, length, now_seconds);

                rows_add(&rows, key, COUNTER_HIT_BYTES, 1, now_seconds);
                entered += key != 0;
        }
        return entered;
}

START_TEST(only_idle_rows_give_way_and_no_count_is_lost)
{
        AUTO_FREE struct usage_row *list = NULL;
        size_t share = ROWS_COUNT / 8;

        ck_assert_uint_eq(flood(1000, "first", 0), share);
        ck_assert_uint_eq(flood(1000, "early", ROWS_IDLE_SECONDS - 1), 0);
        ck_assert_uint_eq(flood(1000, "late", ROWS_IDLE_SECONDS), share);
        ck_assert_int_eq(rows_list(&rows, NULL, &list), share + 1);
        ck_assert_str_eq(list[0].name, USAGE_OTHER);
        ck_assert_uint_eq(list[0].counters[COUNTER_HIT_BYTES], 3 * ROWS_COUNT - share);
        ck_assert_mem_eq(list[1].name, "late", strlen("late"));
        ck_assert_uint_gt(flood(1001, "neighbour", ROWS_IDLE_SECONDS), 0);
}
END_TEST

static struct job look_up_once_released(pid_t tid)
{
        sem_wait(&released);
        sem_post(&released);
        return (struct job){"7"};
}

START_TEST(a_look_up_that_hangs_does_not_hold_its_caller)
{
        struct jobs *jobs = jobs_create(look_up_once_released);
        struct caller caller = {.tid = 1};

        sem_init(&released, 0, 0);
        ck_assert_int_eq(jobs_find(jobs, &caller).name[0], '\0');
        sem_post(&released);
        while (jobs_find(jobs, &caller).name[0] != '7')
                clock_sleep(MILLISECOND_NS);
        jobs_destroy(jobs);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_loop_test(tests, a_cgroup_names_its_job_or_pod, 0, ARRAY_LENGTH(cgroups));
        tcase_add_test(tests, only_idle_rows_give_way_and_no_count_is_lost);
        tcase_add_test(tests, a_look_up_that_hangs_does_not_hold_its_caller);
}
