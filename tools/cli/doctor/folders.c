/* Checks of a cache folder and of a source. Any call here may hang, so they run as probes. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "../location.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "checks.h"

#define USE_A_DISK "give --cache a folder on a local SSD with ext4 or xfs"
#define FEW_INODES 1000
#define LITTLE_ROOM_PERCENT 3 /* The daemon leaves up to 2% free by itself. */
#define MAX_SAMPLES 15
#define SAMPLING_NS SECOND_NS
#define SLOW_SOURCE_NS (2 * MILLISECOND_NS)

static void judge_type(const struct topic *topic, const char *type)
{
        static const struct {
                const char *types[12]; /* patterns */
                enum level level;
                const char *flaw;
        } kinds[] = {
                {{"ext4", "xfs", "btrfs", "f2fs"}, LEVEL_OK, "a local filesystem"},
                {{"tmpfs", "ramfs"}, LEVEL_WARNING, "which takes RAM and is lost at a reboot"},
                {{"overlay", "ecryptfs"}, LEVEL_WARNING, "which passthrough cannot use"},
                {{"nfs*", "lustre", "cifs", "smb*", "ceph", "gpfs", "beegfs", "wekafs", "9p",
                  "virtiofs", "fuse*"},
                 LEVEL_WARNING,
                 "which is a network or FUSE filesystem, so hits are slow too"},
                {{"vfat", "exfat", "msdos"}, LEVEL_PROBLEM, "which has no sparse files"},
        };

        for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
                for (const char *const *pattern = kinds[i].types; *pattern; pattern++) {
                        if (fnmatch(*pattern, type, 0) != 0)
                                continue;
                        findings_add(topic, kinds[i].level,
                                     kinds[i].level == LEVEL_OK ? NULL : USE_A_DISK, "on %s, %s",
                                     type, kinds[i].flaw);
                        return;
                }
        }
        findings_add(topic, LEVEL_NOTE, "if it is slow, " USE_A_DISK,
                     "on %s, which emberfs is not tested on", type);
}

static void judge_room(const struct topic *topic, const struct statvfs *status, const char *state)
{
        uint64_t free_bytes = (uint64_t)status->f_bavail * status->f_frsize;
        bool is_short = status->f_bavail * 100 < status->f_blocks * LITTLE_ROOM_PERCENT;

        if (status->f_flag & ST_RDONLY)
                findings_add(topic, LEVEL_PROBLEM, "see dmesg, and mount it for writing",
                             "its filesystem is read-only");
        else if (status->f_files && status->f_favail < FEW_INODES)
                findings_add(topic, LEVEL_WARNING,
                             "remove other files, or make the filesystem with more inodes",
                             "only %s inodes are free, and each cached file takes one",
                             units_count(status->f_favail).text);
        else if (is_short || strcmp(state, "full") == 0)
                findings_add(topic, LEVEL_WARNING, "free some space, or lower --size",
                             "its filesystem is nearly full, with %s free",
                             units_size(free_bytes).text);
        else
                findings_add(topic, LEVEL_OK, NULL, "%s free", units_size(free_bytes).text);
}

static void note_hidden(const struct topic *topic, int error)
{
        findings_add(topic, LEVEL_NOTE, "run this as the mount's owner, where the daemon runs",
                     "not examined: %s", error_text(error));
}

/* Before a mount the folder need not exist. It will be made in the nearest one that does. */
static int measure_cache(const struct folder *folder, char path[PATH_BYTES], struct statvfs *status)
{
        int error = location_resolve(folder->table, folder->path, path);

        while (error == 0 && statvfs(path, status) < 0) {
                if (errno != ENOENT || *folder->state || !path[1])
                        return -errno;
                path_parent(path, path);
        }
        return error;
}

json_t *look_at_cache(const void *subject)
{
        const struct folder *folder = subject;
        const struct topic topic = {json_array(), "cache", folder->path};
        const struct mount_entry *disk;
        struct statvfs status = {0};
        char path[PATH_BYTES];
        int error;

        if (strcmp(folder->state, "failed") == 0) {
                findings_add(&topic, LEVEL_PROBLEM,
                             "see the system log for the cause, and mend the disk",
                             "the daemon has given it up for now, and reads from the source");
                return topic.findings;
        }
        error = measure_cache(folder, path, &status);
        if (error == -EACCES || error == -ENOENT) {
                note_hidden(&topic, error);
        } else if (error < 0) {
                findings_add(&topic, LEVEL_PROBLEM, "mend the disk, or choose another --cache",
                             "%s", error_text(error));
        } else {
                disk = mount_table_find(folder->table, path);
                judge_type(&topic, disk ? disk->type : "an unknown filesystem");
                judge_room(&topic, &status, folder->state);
        }
        return topic.findings;
}

static int compare_times(const void *left, const void *right)
{
        int64_t first = *(const int64_t *)left, second = *(const int64_t *)right;

        return (first > second) - (first < second);
}

/* The median time of a stat that the client may not answer from its own cache. */
static int64_t measure_latency_ns(const char *path)
{
        int64_t times_ns[MAX_SAMPLES], spent_ns = 0;
        size_t count = 0;

        while (count < MAX_SAMPLES && spent_ns < SAMPLING_NS) {
                int64_t started_ns = clock_monotonic_ns();
                struct statx status;

                if (statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status) < 0)
                        return -errno;
                if (!S_ISDIR(status.stx_mode))
                        return -ENOTDIR;
                times_ns[count] = clock_monotonic_ns() - started_ns;
                spent_ns += times_ns[count++];
        }
        qsort(times_ns, count, sizeof(*times_ns), compare_times);
        return times_ns[count / 2];
}

json_t *look_at_source(const void *subject)
{
        const struct folder *folder = subject;
        const struct topic topic = {json_array(), "source", folder->path};
        const char *mend = "mount the source, or mend its server or the network";
        int64_t latency_ns;

        if (strcmp(folder->state, "down") == 0) {
                findings_add(&topic, LEVEL_PROBLEM, mend, "the daemon cannot reach it");
                return topic.findings;
        }
        if (strcmp(folder->state, "slow") == 0)
                findings_add(&topic, LEVEL_WARNING, "look at its server's load, and the network",
                             "it is keeping the daemon waiting");
        latency_ns = measure_latency_ns(folder->path);
        if (latency_ns == -EACCES || (latency_ns == -ENOENT && *folder->state))
                note_hidden(&topic, (int)latency_ns);
        else if (latency_ns < 0)
                findings_add(&topic, LEVEL_PROBLEM, mend, "%s", error_text((int)latency_ns));
        else if (latency_ns >= SLOW_SOURCE_NS)
                findings_add(&topic, LEVEL_WARNING,
                             "preload before a job, and use --revalidate TIME or never for data "
                             "that stands still",
                             "a call takes %.2f ms, which each open pays under --revalidate always",
                             (double)latency_ns / MILLISECOND_NS);
        else
                findings_add(&topic, LEVEL_OK, NULL, "a call takes %.3f ms",
                             (double)latency_ns / MILLISECOND_NS);
        return topic.findings;
}
