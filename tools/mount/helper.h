/* What the helpers of mount(8) and umount(8) share. */
#pragma once

#include "base/mount_table.h"

/* Those of mount(8), which passes them on. */
enum helper_exit {
        HELPER_DONE = 0,
        HELPER_USAGE = 1,
        HELPER_SYSTEM_ERROR = 2,
        HELPER_FAILED = 32,
};

/* Each of these logs its failure. */

/* Enters the mount namespace that -N names, unless that is NULL. */
int helper_enter_namespace(const char *path);
/* Returns the exit code of a program, which is looked for in PATH if its name has no slash. */
int helper_run(char *const arguments[]);

/* The keeper of an emberfs mount, or 0 if it is dead or out of sight. Never waits for a worker. */
pid_t helper_find_keeper(const struct mount_entry *mount);
