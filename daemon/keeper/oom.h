/* How readily the kernel kills a process when memory runs out. */
#pragma once

#include <sys/types.h>

#define OOM_NEVER (-1000)

/* Returns the adjustment that the process had. Only root may lower it; others change nothing. */
int oom_adjust(pid_t process, int adjustment);
