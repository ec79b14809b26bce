/* Remembers the jobs of the threads that have called lately. Any thread may call. */
#pragma once

#include "cache/caller.h"
#include "job.h"

struct jobs;

/* look_up() is job_of_thread(), and runs on other threads. NULL without memory. */
struct jobs *jobs_create(struct job (*look_up)(pid_t tid));
/* Waits for the look-ups. Takes NULL. */
void jobs_destroy(struct jobs *jobs);
/* Gives no job, or the last one known, if the look-up does not end promptly. */
struct job jobs_find(struct jobs *jobs, const struct caller *caller);
