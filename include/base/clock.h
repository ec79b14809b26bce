#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define MILLISECOND_NS INT64_C(1000000)
#define SECOND_NS INT64_C(1000000000)
#define FOREVER_NS INT64_MAX

int64_t clock_monotonic_ns(void);
int64_t clock_wall_ns(void);
/* Saturates for times that nanoseconds in 64 bits cannot hold. */
int64_t clock_timespec_ns(struct timespec time);
struct timespec clock_timespec(int64_t time_ns);
void clock_sleep(int64_t duration_ns);

/* Makes a condition whose deadlines are monotonic. */
void clock_condition_init(pthread_cond_t *condition);
/* Returns false once the monotonic deadline has passed. */
bool clock_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ns);
