#include "links.h"

#include <errno.h>
#include <string.h>

#define MAX_LINKS 40

static bool read_link(struct cache *cache, struct caller *caller, const char *path, unsigned flags,
                      char text[PATH_BYTES])
{
        struct attributes attributes;

        return metadata_stat(cache->metadata, caller, path, 0, &attributes) == 0 &&
               S_ISLNK(attributes.status.st_mode) &&
               metadata_readlink(cache->metadata, caller, path, flags, text, PATH_BYTES) == 0;
}

/* Moves to where a link's text starts from. Returns the text to walk from there, or NULL. */
static const char *enter_link(const struct settings *settings, const char *text, char *resolved)
{
        if (text[0] != '/') {
                path_parent(resolved, resolved);
                return text;
        }
        memcpy(resolved, "/", sizeof("/"));
        return path_is_within(text, settings->mountpoint) ? text + strlen(settings->mountpoint)
                                                          : NULL;
}

int links_follow(struct cache *cache, struct caller *caller, const char *path, unsigned flags,
                 char resolved[PATH_BYTES])
{
        char pending[PATH_BYTES], text[PATH_BYTES], joined[PATH_BYTES];
        unsigned links = 0;

        snprintf(pending, sizeof(pending), "%s", path);
        memcpy(resolved, "/", sizeof("/"));
        for (char *rest = pending; rest;) {
                const char *name = strsep(&rest, "/"), *target;

                if (!*name || strcmp(name, ".") == 0)
                        continue;
                if (strcmp(name, "..") == 0) {
                        if (!resolved[1])
                                return -EXDEV;
                        path_parent(resolved, resolved);
                        continue;
                }
                if (path_join(resolved, resolved, name) < 0)
                        return -ENAMETOOLONG;
                if (!read_link(cache, caller, resolved, flags, text))
                        continue;
                if (++links > MAX_LINKS)
                        return -ELOOP;
                target = enter_link(cache->settings, text, resolved);
                if (!target)
                        return -EXDEV;
                if (snprintf(joined, sizeof(joined), "%s/%s", target, rest ? rest : "") >=
                    PATH_BYTES)
                        return -ENAMETOOLONG;
                rest = memcpy(pending, joined, sizeof(pending));
        }
        return 0;
}
