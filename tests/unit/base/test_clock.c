#include "../unit.h"
#include "base/cleanup.h"
#include "base/clock.h"

START_TEST(times_before_1970_survive_both_conversions)
{
        struct timespec time = clock_timespec(-1);

        ck_assert_int_eq(time.tv_sec, -1);
        ck_assert_int_eq(time.tv_nsec, SECOND_NS - 1);
        ck_assert_int_eq(clock_timespec_ns(time), -1);
}
END_TEST

START_TEST(far_times_saturate)
{
        struct timespec last = clock_timespec(INT64_MAX);

        last.tv_nsec++;
        ck_assert_int_eq(clock_timespec_ns(last), INT64_MAX);
        ck_assert_int_eq(clock_timespec_ns((struct timespec){.tv_sec = INT64_MAX}), INT64_MAX);
        ck_assert_int_eq(clock_timespec_ns((struct timespec){.tv_sec = INT64_MIN}), INT64_MIN);
}
END_TEST

START_TEST(a_wait_ends_no_sooner_than_its_monotonic_deadline)
{
        static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        int64_t deadline_ns = clock_monotonic_ns() + 20 * MILLISECOND_NS;
        pthread_cond_t condition;
        AUTO_LOCK(&mutex);

        clock_condition_init(&condition);
        while (clock_condition_wait(&condition, &mutex, deadline_ns))
                continue;
        ck_assert_int_ge(clock_monotonic_ns(), deadline_ns);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, times_before_1970_survive_both_conversions);
        tcase_add_test(tests, far_times_saturate);
        tcase_add_test(tests, a_wait_ends_no_sooner_than_its_monotonic_deadline);
}
