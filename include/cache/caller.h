/* Who a call is made for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Set uid, gid and tid, and zero the rest. One thread uses a caller at a time. */
struct caller {
        uid_t uid;
        gid_t gid;
        pid_t tid; /* Where the groups are read from, on first need. 0 means no groups. */
        bool groups_known;
        size_t group_count;
        gid_t *groups;
};

/* Reads the supplementary groups unless they are known. A thread that is gone, or whose ids are
 * no longer these, has none. */
int caller_load_groups(struct caller *caller);
bool caller_in_group(struct caller *caller, gid_t gid);
/* A copy with its groups loaded, for work that outlives the request or runs on another thread. */
int caller_copy(struct caller *copy, struct caller *caller);
void caller_clear(struct caller *caller);
/* The daemon itself. Clear it like any other. */
struct caller caller_of_daemon(void);
