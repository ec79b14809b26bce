#include "location.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/path_walk.h"

enum exit_code location_read_mounts(struct mount_table *table)
{
        int error = mount_table_read(table);

        if (error < 0)
                return complain(EXIT_FAILED, "cannot read the mount table: %s; mount /proc",
                                error_text(error));
        return EXIT_DONE;
}

static bool read_link(void *table, const char *path, char text[PATH_BYTES])
{
        ssize_t length;

        if (mount_entry_is_emberfs(mount_table_find(table, path)))
                return false;
        length = readlink(path, text, PATH_BYTES - 1);
        text[MAX(length, 0)] = '\0';
        return length > 0;
}

int location_resolve(const struct mount_table *table, const char *typed, char resolved[PATH_BYTES])
{
        memcpy(resolved, "/", sizeof("/"));
        if (typed[0] != '/' && !getcwd(resolved, PATH_BYTES))
                return -errno;
        return path_walk(resolved, typed,
                         &(struct path_links){.read = read_link, .context = (void *)table});
}

/* The rest of a path that lies within tree: "" or "/a/b". */
static const char *beneath(const char *path, const char *tree)
{
        return tree[1] || !path[1] ? path + strlen(tree) : path;
}

static enum exit_code find_default(const struct mount_table *table, struct location *location)
{
        char folder[PATH_BYTES];

        memcpy(location->path, "/", sizeof("/"));
        location->mount = getcwd(folder, sizeof(folder)) ? mount_table_find(table, folder) : NULL;
        if (mount_entry_is_emberfs(location->mount))
                return EXIT_DONE;
        location->mount = NULL;
        for (size_t i = 0; i < table->count; i++) {
                const struct mount_entry *entry = &table->entries[i];

                if (!mount_entry_is_emberfs(entry))
                        continue;
                if (!location->mount)
                        location->mount = entry;
                if (location->mount->device != entry->device)
                        return complain(
                                EXIT_USAGE,
                                "there are several emberfs mounts; name one, such as %s or %s",
                                location->mount->mountpoint, entry->mountpoint);
        }
        if (!location->mount)
                return complain(EXIT_NO_MOUNT,
                                "there is no emberfs mount; make one with emberfs mount");
        return EXIT_DONE;
}

enum exit_code location_find(const struct mount_table *table, const char *typed,
                             struct location *location)
{
        char resolved[PATH_BYTES];
        const char *rest, *root;
        int error;

        if (!typed)
                return find_default(table, location);
        error = location_resolve(table, typed, resolved);
        if (error < 0)
                return complain(EXIT_FAILED, "%.1024s: %s; give a plain absolute path", typed,
                                error_text(error));
        location->mount = mount_table_find(table, resolved);
        if (!mount_entry_is_emberfs(location->mount))
                return complain(EXIT_NO_MOUNT,
                                "%s is not in an emberfs mount; findmnt -t %s lists them", typed,
                                MOUNT_TYPE_EMBERFS);
        root = location->mount->root;
        rest = beneath(resolved, location->mount->mountpoint);
        if (snprintf(location->path, PATH_BYTES, "%s%s", root[1] || !*rest ? root : "", rest) >=
            PATH_BYTES)
                return complain(EXIT_FAILED, "%s: the path is too long; name a folder above it",
                                typed);
        return EXIT_DONE;
}

void location_show(const struct location *location, const char *path, char shown[SHOWN_PATH_BYTES])
{
        const struct mount_entry *mount = location->mount;

        if (path_is_within(path, mount->root))
                snprintf(shown, SHOWN_PATH_BYTES, "%s%s", mount->mountpoint,
                         beneath(path, mount->root));
        else
                snprintf(shown, SHOWN_PATH_BYTES, "%s%s", mount->source, path);
}
