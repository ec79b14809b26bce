/* The doctor's checks. Each adds to the findings, and none changes anything. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/mount_table.h"
#include "findings.h"

#define IO_URING_REMEDY                                                                            \
        "use Linux 5.11 or later, with the sysctl kernel.io_uring_disabled at 0 and no seccomp "   \
        "filter against it"

/* machine.c */
void check_kernel(json_t *findings);
/* What a mount made by this user would find. */
void check_machine(json_t *findings);
/* The privileges and the descriptor limit of a running daemon. */
void check_process(json_t *findings, const char *mountpoint, pid_t keeper);
void check_read_ahead(json_t *findings, const struct mount_entry *mount);

/* daemon.c */
/* A probe's look at a struct mount_entry. Gives its stats, with "keeper_pid". */
json_t *look_at_daemon(const void *mount);
void check_daemon(json_t *findings, const struct mount_entry *mount, const json_t *stats);

/* folders.c */
struct folder {
        const struct mount_table *table;
        const char *path;
        const char *state; /* as its daemon sees it; "" without one */
};

/* Probes' looks at a struct folder. They give findings. */
json_t *look_at_cache(const void *folder);
json_t *look_at_source(const void *folder);
