#include "base/path_walk.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define MAX_LINKS 40

/* Moves from a link to where its text starts. Returns the text to walk from there, or NULL. */
static const char *enter_link(const char *mountpoint, const char *text, char *resolved)
{
        if (text[0] != '/') {
                path_parent(resolved, resolved);
                return text;
        }
        memcpy(resolved, "/", sizeof("/"));
        if (!mountpoint)
                return text;
        return path_is_within(text, mountpoint) ? text + strlen(mountpoint) : NULL;
}

int path_walk(char resolved[PATH_BYTES], const char *path, const struct path_links *links)
{
        char pending[PATH_BYTES], text[PATH_BYTES], joined[PATH_BYTES];
        unsigned followed = 0;

        if (snprintf(pending, sizeof(pending), "%s", path) >= PATH_BYTES)
                return -ENAMETOOLONG;
        for (char *rest = pending; rest;) {
                const char *name = strsep(&rest, "/"), *target;

                if (!*name || strcmp(name, ".") == 0)
                        continue;
                if (strcmp(name, "..") == 0) {
                        if (!resolved[1] && links->mountpoint)
                                return -EXDEV;
                        path_parent(resolved, resolved);
                        continue;
                }
                if (path_join(resolved, resolved, name) < 0)
                        return -ENAMETOOLONG;
                if (!links->read(links->context, resolved, text))
                        continue;
                if (++followed > MAX_LINKS)
                        return -ELOOP;
                target = enter_link(links->mountpoint, text, resolved);
                if (!target)
                        return -EXDEV;
                if (snprintf(joined, sizeof(joined), "%s/%s", target, rest ? rest : "") >=
                    PATH_BYTES)
                        return -ENAMETOOLONG;
                rest = memcpy(pending, joined, sizeof(pending));
        }
        return 0;
}
