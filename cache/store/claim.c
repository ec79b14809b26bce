/* The keeper's part: taking the cache folders before anything is mounted. */
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "cache/store_call.h"
#include "folder.h"

static bool same_identity(const struct source_identity *a, const struct source_identity *b)
{
        return strcmp(a->mountpoint, b->mountpoint) == 0 && strcmp(a->type, b->type) == 0;
}

/* Whether we now see what lies under the filesystem that was recorded. */
static bool is_unmounted(const struct source_identity *recorded, const struct source_identity *now)
{
        if (strcmp(recorded->mountpoint, now->mountpoint) == 0)
                return strcmp(now->type, "autofs") == 0;
        return path_is_within(recorded->mountpoint, now->mountpoint);
}

static int refuse_repeat(const struct settings *settings, const int *disk_fds, unsigned disk,
                         struct failure *failure)
{
        struct stat status;
        struct stat earlier;

        if (stat(settings->caches[disk], &status) < 0)
                return 0;
        for (unsigned i = 0; i < disk; i++)
                if (disk_fds[i] >= 0 && fstat(disk_fds[i], &earlier) == 0 &&
                    earlier.st_dev == status.st_dev && earlier.st_ino == status.st_ino)
                        return failure_set(failure, -EINVAL,
                                           "the cache folder %s is given twice; name each once",
                                           settings->caches[disk]);
        return 0;
}

static int lock_folders(const struct settings *settings, int *disk_fds, struct marker *markers,
                        struct failure *failure)
{
        for (unsigned i = 0; i < settings->cache_count; i++) {
                int result = refuse_repeat(settings, disk_fds, i, failure);

                if (result == 0)
                        result = folder_claim(settings->caches[i], settings->source, &markers[i],
                                              failure);
                if (result >= 0)
                        disk_fds[i] = result;
                else if (!error_is_full(result))
                        return result;
        }
        return 0;
}

static int mark_folders(const struct settings *settings, const struct source_identity *identity,
                        const int *disk_fds, struct marker *markers, struct failure *failure)
{
        for (unsigned i = 0; i < settings->cache_count; i++) {
                if (disk_fds[i] < 0 ||
                    (markers[i].disk_id && same_identity(&markers[i].identity, identity)))
                        continue;
                /* What is recorded here may describe another filesystem. */
                int result = store_remove_catalog(disk_fds[i]);
                if (result == 0)
                        result = folder_mark(disk_fds[i], &markers[i].disk_id, settings->source,
                                             identity);
                if (result < 0 && !error_is_full(result))
                        return failure_set(failure, result,
                                           "cannot write in the cache folder %s: %s; check its "
                                           "disk, or give --cache another folder",
                                           settings->caches[i], error_text(result));
        }
        return 0;
}

/* A used cache's own size is unknown this early, so there the whole disk is the bound. */
static void warn_of_clamp(const struct settings *settings, const int *disk_fds)
{
        uint64_t bound_bytes = 0;

        for (unsigned i = 0; i < settings->cache_count; i++) {
                struct statvfs status;

                if (disk_fds[i] < 0 || fstatvfs(disk_fds[i], &status) < 0)
                        continue;
                bool used = faccessat(disk_fds[i], IDS_NAME, F_OK, 0) == 0;
                bound_bytes += (used ? status.f_blocks : status.f_bavail) * status.f_frsize;
        }
        if (settings->size_bytes > bound_bytes)
                log_warning("--size is larger than the cache's disk has room for (at most %" PRIu64
                            " MiB), so it is clamped to what fits",
                            bound_bytes / MIB);
}

int store_claim(const struct settings *settings, struct source_identity *identity, int *disk_fds,
                struct failure *failure)
{
        AUTO_FREE struct marker *markers = calloc(SETTINGS_MAX_DISKS, sizeof(*markers));

        for (unsigned i = 0; i < settings->cache_count; i++)
                disk_fds[i] = -1;
        if (!markers)
                return failure_set(failure, -ENOMEM, "out of memory");

        int result = lock_folders(settings, disk_fds, markers, failure);
        for (unsigned i = 0; result == 0 && i < settings->cache_count; i++)
                if (disk_fds[i] >= 0 && markers[i].disk_id &&
                    is_unmounted(&markers[i].identity, identity))
                        *identity = markers[i].identity;
        if (result == 0)
                result = mark_folders(settings, identity, disk_fds, markers, failure);
        if (result == 0) {
                warn_of_clamp(settings, disk_fds);
                return 0;
        }
        for (unsigned i = 0; i < settings->cache_count; i++)
                if (disk_fds[i] >= 0)
                        close(take_fd(&disk_fds[i]));
        return result;
}
