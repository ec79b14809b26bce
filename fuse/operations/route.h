/* The path by which a call reaches a file. Nothing here needs the tables' mutex unless it says so.
 *
 *         do
 *                 r = something(route.path);
 *         while (route_retry(&route, r));
 */
#pragma once

#include "call.h"

struct route {
        struct filesystem *filesystem;
        struct file *file; /* The caller holds it. */
        const char *name;  /* in that folder, or NULL for the file itself */
        unsigned nth;      /* of the file's hard links */
        uint32_t parent;   /* the index of the folder that the path ends in; not held */
        bool dead;         /* The path was the file's last name, and is no longer. */
        bool last;         /* The file has no further link to try. */
        uint64_t clock;
        char path[PATH_BYTES];
};

int route_begin(struct route *route, struct filesystem *filesystem, struct file *file,
                const char *name);
/* Whether a failure may be the path's fault, and there is another to try: it was overtaken by a
 * move, which this waits for, or the file has another hard link. */
bool route_retry(struct route *route, int64_t result);
/* Needs the mutex. */
bool route_was_overtaken(const struct route *route);
/* Whether the status, which the path gave, is that of the route's file. */
bool route_reached(const struct route *route, const struct stat *status);
