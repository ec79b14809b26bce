/* A source on a tmpfs, in the running test's own mount namespace. */
#pragma once

#include <errno.h>
#include <fcntl.h>

#include "cache/source_change.h"
#include "unit.h"

#define USER_ID 4001
#define OTHER_ID 4002
#define GROUP_ID 4100

struct scene {
        char path[4096];
        struct counters counters;
        struct source *source;
        struct caller root;
        struct caller user; /* in GROUP_ID too */
        struct caller other;
};

extern struct scene scene;

/* Adds the fixture, which leaves the test in the source's folder, beneath one that only root may
 * search. Returns false, having said why, where mounting is not allowed. */
bool scene_attach(TCase *tests);
void scene_mount(const char *path);
void scene_write(const char *path, const char *text, mode_t mode);
struct stat scene_stat(const char *path);
/* The result of source_open(); file may be NULL. */
int scene_open(struct caller *caller, const char *path, int flags, struct source_file **file);

static inline struct source_target at(const char *path)
{
        return (struct source_target){.path = path};
}
