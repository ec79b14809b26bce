#include "base/clock.h"

#include <errno.h>

static int64_t read_clock_ns(clockid_t clock)
{
        struct timespec now;

        clock_gettime(clock, &now);
        return clock_timespec_ns(now);
}

int64_t clock_monotonic_ns(void)
{
        return read_clock_ns(CLOCK_MONOTONIC);
}

int64_t clock_wall_ns(void)
{
        return read_clock_ns(CLOCK_REALTIME);
}

int64_t clock_timespec_ns(struct timespec time)
{
        int64_t time_ns;

        if (__builtin_mul_overflow(time.tv_sec, SECOND_NS, &time_ns) ||
            __builtin_add_overflow(time_ns, time.tv_nsec, &time_ns))
                return time.tv_sec < 0 ? INT64_MIN : INT64_MAX;
        return time_ns;
}

struct timespec clock_timespec(int64_t time_ns)
{
        struct timespec time = {.tv_sec = time_ns / SECOND_NS, .tv_nsec = time_ns % SECOND_NS};

        if (time.tv_nsec < 0) {
                time.tv_sec--;
                time.tv_nsec += SECOND_NS;
        }
        return time;
}

void clock_sleep(int64_t duration_ns)
{
        struct timespec left = clock_timespec(duration_ns);

        while (clock_nanosleep(CLOCK_MONOTONIC, 0, &left, &left) == EINTR)
                continue;
}

void clock_condition_init(pthread_cond_t *condition)
{
        pthread_condattr_t attributes;

        pthread_condattr_init(&attributes);
        pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
        pthread_cond_init(condition, &attributes);
        pthread_condattr_destroy(&attributes);
}

bool clock_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns)
{
        struct timespec deadline = clock_timespec(deadline_ns);

        if (deadline_ns == FOREVER_NS)
                return pthread_cond_wait(condition, mutex) == 0;
        return pthread_cond_timedwait(condition, mutex, &deadline) == 0;
}
