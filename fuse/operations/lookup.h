/* Giving names to the kernel. */
#pragma once

#include "route.h"

/* Finds a name in the call's folder and counts one lookup on its node. */
int lookup_entry(struct call *call, const char *name, struct fuse_entry_param *entry);
/* Takes that count back, for an entry that did not reach the kernel. */
void lookup_undo(struct filesystem *filesystem, fuse_ino_t id);
/* Counts one lookup on a node of the call's folder, and describes it. Needs the tables' mutex. */
void lookup_describe(struct call *call, struct node *node, const struct attributes *attributes,
                     struct fuse_entry_param *entry);
/* Looks the name up and answers with it. */
int lookup_answer(struct call *call, const char *name);

static inline double timeout_seconds(int64_t valid_ns)
{
        return (double)valid_ns / (double)SECOND_NS;
}

struct lookup_item {
        const char *name;
        struct fuse_entry_param entry; /* Stays as it is if the lookup fails. */
};

/* lookup_entry() for each, in any order. */
void lookup_many(struct call *call, struct lookup_item *items, size_t count);
