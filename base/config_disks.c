/* A pattern is matched against the mount table alone. So it never hangs with a mount, and finds
 * neither the bare folder of a missing disk nor one that some user has made. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/config.h"
#include "base/log.h"
#include "base/mount_table.h"

static bool matches(const struct mount_table *table, const struct mount_entry *entry,
                    const char *pattern)
{
        return fnmatch(pattern, entry->mountpoint, FNM_PATHNAME | FNM_PERIOD) == 0 &&
               strcmp(entry->mountpoint, "/") != 0 && strcmp(entry->type, "autofs") != 0 &&
               strncmp(entry->type, "fuse", strlen("fuse")) != 0 &&
               !mount_entry_has_option(entry, "ro") &&
               mount_table_at(table, entry->mountpoint) == entry;
}

static bool comes_before(const struct mount_entry *a, const struct mount_entry *b)
{
        return strcmp(a->mountpoint, b->mountpoint) < 0;
}

static bool repeats_disk(const struct mount_table *table, const struct mount_entry *entry,
                         const char *pattern)
{
        for (const struct mount_entry *at = table->entries; at < table->entries + table->count;
             at++)
                if (at->device == entry->device && comes_before(at, entry) &&
                    matches(table, at, pattern))
                        return true;
        return false;
}

/* By name, since the first disk has a role of its own and disks are mounted in any order. */
static const struct mount_entry *next_disk(const struct mount_table *table, const char *pattern,
                                           const struct mount_entry *last)
{
        const struct mount_entry *next = NULL;

        for (size_t i = 0; i < table->count; i++) {
                const struct mount_entry *entry = &table->entries[i];

                if ((!last || comes_before(last, entry)) && (!next || comes_before(entry, next)) &&
                    matches(table, entry, pattern) && !repeats_disk(table, entry, pattern))
                        next = entry;
        }
        return next;
}

static int add_matches(struct settings *settings, const char *cache, struct failure *failure)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        const char *folder = strchrnul(strrchr(cache, '*'), '/');
        char pattern[PATH_MAX], path[2 * PATH_MAX];
        const struct mount_entry *disk;
        int result = mount_table_read(&table);

        if (result < 0)
                return failure_set(failure, result, "cannot read the mount table: %s; mount /proc",
                                   error_text(result));
        snprintf(pattern, sizeof(pattern), "%.*s", (int)(folder - cache), cache);
        disk = next_disk(&table, pattern, NULL);
        if (!disk)
                return failure_set(failure, -ENOENT,
                                   "no writable disk is mounted on %s; mount one, or name the "
                                   "folder without a *",
                                   pattern);
        for (; disk && result == 0; disk = next_disk(&table, pattern, disk)) {
                snprintf(path, sizeof(path), "%s%s", disk->mountpoint, folder);
                result = settings_take(settings, "cache", path, failure);
        }
        return result;
}

int config_find_disks(struct settings *settings, struct failure *failure)
{
        AUTO_FREE char(*given)[PATH_MAX] = malloc(sizeof(settings->caches));
        unsigned count = settings->cache_count;
        struct failure cause;

        if (!given)
                return failure_set(failure, -ENOMEM, "out of memory; free some, and try again");
        memcpy(given, settings->caches, sizeof(settings->caches));
        settings_clear_caches(settings);
        for (unsigned i = 0; i < count; i++) {
                int result = strchr(given[i], '*')
                                     ? add_matches(settings, given[i], &cause)
                                     : settings_take(settings, "cache", given[i], &cause);

                if (result < 0)
                        return failure_set(failure, result, "cache %s: %s", given[i], cause.text);
        }
        return 0;
}
