/* The Slurm job or Kubernetes pod of a process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct job {
        char name[40]; /* "" if there is none */
};

/* Both take one line of /proc/PID/cgroup, and leave job alone on false. */
bool job_from_slurm_cgroup(const char *line, struct job *job);
bool job_from_pod_cgroup(const char *line, struct job *job);

/* May wait without limit: the environment is read under the process's mmap lock, which may be held
 * over a page fault on this very mount. */
struct job job_of_thread(pid_t tid);
