#include "places.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cache_home.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/mount_table.h"
#include "base/path.h"
#include "base/table.h"
#include "cache/store.h"
#include "fuse/connection.h"

#define UNLOCK_PATIENCE_NS (30 * SECOND_NS)
#define UNLOCK_POLL_NS (20 * MILLISECOND_NS)

/* Walks the path part by part, as far as it exists, and takes the rest as written. A trailing
 * slash or dot makes no call on the last folder, which may be a dead mount. */
static int resolve(char path[PATH_MAX], bool follows_links)
{
        char parts[PATH_MAX], walked[PATH_MAX] = "/", real[PATH_MAX];
        char *position = NULL;

        if (path[0] != '/' && !getcwd(walked, sizeof(walked)))
                return -errno;
        snprintf(parts, sizeof(parts), "%s", path);
        for (const char *part = strtok_r(parts, "/", &position); part;
             part = strtok_r(NULL, "/", &position)) {
                if (strcmp(part, ".") == 0)
                        continue;
                if (strcmp(part, "..") == 0) {
                        if (!follows_links)
                                return -EINVAL;
                        path_parent(walked, walked);
                } else if (path_join(walked, walked, part) < 0) {
                        return -ENAMETOOLONG;
                } else if (follows_links && readlink(walked, real, 1) > 0) {
                        /* Where a dangling link will lead cannot be checked. */
                        if (!realpath(walked, real))
                                return -errno;
                        memcpy(walked, real, strlen(real) + 1);
                }
        }
        memcpy(path, walked, strlen(walked) + 1);
        return 0;
}

static int check_folder(const char *path)
{
        struct stat status;

        if (stat(path, &status) < 0)
                return -errno;
        return S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
}

static bool is_dead_mount(const struct mount_entry *entry)
{
        struct statfs status;

        return strncmp(entry->type, "fuse", strlen("fuse")) == 0 &&
               statfs(entry->mountpoint, &status) < 0 &&
               (errno == ENOTCONN || errno == ECONNABORTED);
}

/* Returns 1 if it took a dead mount away, under which there may be another. */
static int vacate_once(const char *mountpoint, struct failure *failure)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        const struct mount_entry *entry;
        int result = mount_table_read(&table);

        if (result < 0)
                return failure_set(failure, result,
                                   "cannot read /proc/self/mountinfo: %s; mount /proc",
                                   error_text(result));
        entry = mount_table_at(&table, mountpoint);
        if (!entry || strcmp(entry->type, "autofs") == 0)
                return 0;
        if (!is_dead_mount(entry))
                return failure_set(failure, -EBUSY,
                                   "mount point %s is busy: %s (%s) is already mounted there; "
                                   "unmount it, or choose another folder",
                                   mountpoint, entry->source, entry->type);
        log_info("clearing the dead mount on %s", mountpoint);
        result = connection_unmount(mountpoint, failure);
        return result < 0 ? result : 1;
}

static int prepare_mountpoint(char *mountpoint, struct failure *failure)
{
        int result = resolve(mountpoint, true);

        if (result == 0) {
                while ((result = vacate_once(mountpoint, failure)) > 0)
                        continue;
                if (result < 0)
                        return result;
                result = check_folder(mountpoint);
        }
        if (result < 0)
                return failure_set(failure, result,
                                   "mount point %s: %s; create that folder, or choose another",
                                   mountpoint, error_text(result));
        return 0;
}

/* The hash tells sources apart, and the name is for people. */
static int add_default_cache(struct settings *settings, struct failure *failure)
{
        char home[PATH_MAX], name[48];

        snprintf(name, sizeof(name), "%.40s", path_name(settings->source));
        for (char *letter = name; *letter; letter++)
                if (!isalnum((unsigned char)*letter))
                        *letter = '_';
        if (cache_home(home) < 0 ||
            snprintf(settings->caches[0], PATH_MAX, "%s/%s-%016" PRIx64, home, name,
                     hash_bytes(settings->source, strlen(settings->source), 0)) >= PATH_MAX)
                return failure_set(
                        failure, -ENOENT,
                        "there is no home folder to keep the cache in; give --cache DIR");
        settings->cache_count = 1;
        return 0;
}

/* The daemon would call its own mount and wait for itself, or cache its own cache. */
static int keep_apart(const char *role, const char *path, const char *other_role, const char *other,
                      struct failure *failure)
{
        const char *relation = strcmp(path, other) == 0      ? "is"
                               : path_is_within(path, other) ? "lies inside"
                               : path_is_within(other, path) ? "holds"
                                                             : NULL;

        if (!relation)
                return 0;
        return failure_set(failure, -EINVAL, "%s %s %s the %s %s; choose a %s apart from it", role,
                           path, relation, other_role, other, role);
}

static int place_cache(const struct settings *settings, char *cache, struct failure *failure)
{
        int result = resolve(cache, true);

        if (result < 0)
                return failure_set(failure, result, "cache folder %s: %s; choose another --cache",
                                   cache, error_text(result));
        result = keep_apart("cache folder", cache, "source", settings->source, failure);
        if (result < 0)
                return result;
        return keep_apart("cache folder", cache, "mount point", settings->mountpoint, failure);
}

static int place_around_source(struct settings *settings, struct failure *failure)
{
        int result = keep_apart("mount point", settings->mountpoint, "source", settings->source,
                                failure);

        if (result == 0 && settings->cache_count == 0)
                result = add_default_cache(settings, failure);
        for (unsigned i = 0; result == 0 && i < settings->cache_count; i++)
                result = place_cache(settings, settings->caches[i], failure);
        return result;
}

/* Whether it is this source's is for store_claim() to say. */
static bool is_used(const char *cache)
{
        DIR *folder = opendir(cache);
        const struct dirent *entry;
        bool found = false;

        if (!folder)
                return false;
        while (!found && (entry = readdir(folder)))
                found = entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0;
        closedir(folder);
        return found;
}

static unsigned count_used_caches(const struct settings *settings)
{
        unsigned count = 0;

        for (unsigned i = 0; i < settings->cache_count; i++)
                count += is_used(settings->caches[i]);
        return count;
}

static bool is_served(const char *source)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};

        mount_table_read(&table);
        for (size_t i = 0; i < table.count; i++)
                if (mount_entry_is_emberfs(&table.entries[i]) &&
                    strcmp(table.entries[i].source, source) == 0)
                        return true;
        return false;
}

/* A daemon holds its locks a little longer than its mount, while it syncs. */
static int claim_once_unlocked(const struct settings *settings, struct source_identity *identity,
                               int *disk_fds, struct failure *failure)
{
        int64_t start_ns = clock_monotonic_ns();
        int result = store_claim(settings, identity, disk_fds, failure);

        if (result != -EBUSY || is_served(settings->source))
                return result;
        log_info("waiting for another daemon to unlock the cache");
        while (result == -EBUSY && clock_monotonic_ns() - start_ns < UNLOCK_PATIENCE_NS) {
                clock_sleep(UNLOCK_POLL_NS);
                result = store_claim(settings, identity, disk_fds, failure);
        }
        return result;
}

static int claim_caches(const struct settings *settings, struct source_identity *identity,
                        int *disk_fds, struct failure *failure)
{
        struct source_identity present;
        int result = source_identify(settings->source, &present);

        if (result < 0)
                return failure_set(failure, result,
                                   "cannot find source %s in the mount table: %s; mount /proc",
                                   settings->source, error_text(result));
        *identity = present;
        result = claim_once_unlocked(settings, identity, disk_fds, failure);
        if (result < 0 || settings->revalidate_ns == FOREVER_NS ||
            (strcmp(identity->mountpoint, present.mountpoint) == 0 &&
             strcmp(identity->type, present.type) == 0))
                return result;
        for (unsigned i = 0; i < settings->cache_count; i++)
                cleanup_close(&disk_fds[i]);
        return failure_set(failure, -EHOSTDOWN,
                           "source %s is a bare mount point: its %s filesystem is not mounted on "
                           "%s; mount that first or, if the data has moved for good, remove the "
                           "cache %s",
                           settings->source, identity->type, identity->mountpoint,
                           settings->caches[0]);
}

/* A source that every cache knows by the name as written needs no call, which might hang. */
static bool claim_unseen(struct settings *settings, struct source_identity *identity, int *disk_fds)
{
        struct settings trial = *settings;

        if (resolve(trial.source, false) < 0 || place_around_source(&trial, NULL) < 0 ||
            count_used_caches(&trial) < trial.cache_count ||
            claim_caches(&trial, identity, disk_fds, NULL) < 0)
                return false;
        *settings = trial;
        return true;
}

static int refuse_source(const char *source, int error, struct failure *failure)
{
        return failure_set(failure, error,
                           "source %s: %s; give a folder that exists, and mount its filesystem "
                           "first",
                           source, error_text(error));
}

int places_claim(struct settings *settings, struct source_identity *identity, int *disk_fds,
                 struct failure *failure)
{
        bool trusts_cache = settings->revalidate_ns == FOREVER_NS;
        int result = prepare_mountpoint(settings->mountpoint, failure);

        if (result < 0)
                return result;
        if (trusts_cache && claim_unseen(settings, identity, disk_fds))
                return 0;

        result = resolve(settings->source, true);
        if (result < 0)
                return refuse_source(settings->source, result, failure);
        result = place_around_source(settings, failure);
        if (result < 0)
                return result;
        result = check_folder(settings->source);
        if (result < 0 && !(trusts_cache && count_used_caches(settings) > 0))
                return refuse_source(settings->source, result, failure);
        return claim_caches(settings, identity, disk_fds, failure);
}
