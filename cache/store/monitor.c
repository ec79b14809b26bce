/* One thread for each disk measures it, puts back what was removed from its folder, and tries it
 * again after trouble. */
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "disk.h"

#define TICK_NS SECOND_NS
#define MAX_BACKOFF_NS (8 * SECOND_NS)
/* The marker, the record of ids and the probe. */
#define SMALL_FILES 3
/* A probe syncs, which takes long on a busy disk. */
#define PROBE_PATIENCE 3

struct inspection {
        struct store_call call;
        bool first;
        enum disk_state state_before;
};

/* Claims the folder anew if it could not be made at the start, or has been removed. */
static int restore_folder(struct disk *disk)
{
        struct marker marker;
        struct stat status;

        if (disk->folder_fd >= 0 && (fstat(disk->folder_fd, &status) < 0 || status.st_nlink > 0))
                return 0;
        AUTO_CLOSE int fd = folder_claim(disk->path, disk->store->settings->source, &marker, NULL);
        if (fd < 0)
                return fd;
        if (disk->folder_fd < 0)
                disk->folder_fd = take_fd(&fd);
        else if (dup3(fd, disk->folder_fd, O_CLOEXEC) < 0)
                return -errno;
        return 0;
}

static int restore_contents(struct disk *disk)
{
        struct marker marker;
        int result = marker_read(disk->folder_fd, &marker);

        if (result == 0) {
                disk->id = marker.disk_id;
        } else if (result == -ENOENT || result == -EUCLEAN) {
                uint64_t id = disk->id;

                disk->ids_recorded = false;
                result = folder_mark(disk->folder_fd, &id, disk->store->settings->source,
                                     &disk->store->identity);
                disk->id = id;
        }
        if (result == 0 && mkdirat(disk->folder_fd, DATA_NAME, 0700) < 0 && errno != EEXIST)
                return -errno;
        return result;
}

static uint64_t allocated_bytes(const struct disk *disk, const char *path)
{
        struct stat status;

        if (fstatat(disk->folder_fd, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
                return 0;
        return status.st_blocks * S_BLKSIZE;
}

/* Folders never shrink, so empty ones are removed. */
static uint64_t measure_folders(struct disk *disk)
{
        uint64_t bytes = allocated_bytes(disk, ".") + allocated_bytes(disk, DATA_NAME) +
                         SMALL_FILES * disk->block_bytes;

        for (unsigned i = 0; i < STORE_FOLDERS; i++) {
                char path[FILE_PATH_BYTES];

                if (atomic_exchange(&disk->folder_changed[i], false)) {
                        file_folder_path(path, i);
                        unlinkat(disk->folder_fd, path, AT_REMOVEDIR);
                        disk->folder_bytes[i] = allocated_bytes(disk, path);
                }
                bytes += disk->folder_bytes[i];
        }
        return bytes;
}

static int measure(struct disk *disk)
{
        struct statvfs space;
        struct statfs kind;
        struct stat status;

        if (fstatvfs(disk->folder_fd, &space) < 0 || fstatfs(disk->folder_fd, &kind) < 0 ||
            fstat(disk->folder_fd, &status) < 0)
                return -errno;
        uint32_t type = kind.f_type;
        disk->honours_nowait =
                type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC;
        disk->block_bytes = MIN(MAX(space.f_frsize, 512), 64 * KIB);
        bool full = space_measured(disk, &space, status.st_dev, measure_folders(disk));
        if (space.f_flag & ST_RDONLY)
                return -EROFS;
        return full ? -ENOSPC : 0;
}

static int probe(const struct disk *disk)
{
        static const char block[4096];
        int result = folder_write_file(disk->folder_fd, PROBE_NAME, O_TRUNC, block, sizeof(block));

        unlinkat(disk->folder_fd, PROBE_NAME, 0);
        return result;
}

static int64_t inspect(struct store_call *call)
{
        const struct inspection *inspection = CONTAINER_OF(call, struct inspection, call);
        struct disk *disk = call->disk;
        int result = restore_folder(disk);

        if (result < 0)
                return result;
        if (inspection->first || inspection->state_before == DISK_FAILED)
                ids_read(disk);
        residents_expire(disk);
        int restored = restore_contents(disk);
        result = measure(disk);
        if (result == 0)
                result = restored;
        if (result == 0 && inspection->state_before != DISK_OK)
                result = probe(disk);
        return result;
}

static void free_inspection(struct store_call *call)
{
        free(CONTAINER_OF(call, struct inspection, call));
}

static bool is_our_own_shortage(int error)
{
        return error == -ENOMEM || error == -EMFILE || error == -ENFILE || error == -EAGAIN;
}

void monitor_inspect(struct disk *disk, bool first)
{
        enum disk_state before = disk->state;

        if (disk->stuck_calls > 0) /* K1 */
                return;
        struct inspection *inspection = malloc(sizeof(*inspection));
        if (!inspection)
                return;
        *inspection = (struct inspection){.first = first, .state_before = before};
        store_call_init(&inspection->call, inspect, free_inspection);
        int result =
                (int)disk_call(disk, &inspection->call,
                               disk->store->deadline_ns * (before == DISK_OK ? 1 : PROBE_PATIENCE));
        store_call_unref(&inspection->call);

        if (error_is_full(result)) {
                space_exhausted(disk);
                if (before == DISK_FAILED && disk->stuck_calls == 0)
                        disk_set_state(disk, DISK_FULL, result);
                else
                        disk_judge(disk, result);
        } else if (result == 0) {
                if (before != DISK_OK && disk->state == before && disk->stuck_calls == 0)
                        disk_set_state(disk, DISK_OK, 0);
        } else if (!is_our_own_shortage(result)) {
                disk_set_state(disk, DISK_FAILED, result);
        }
}

/* Returns false once the store is closing. */
static bool rest(struct store *store, int64_t duration_ns)
{
        int64_t deadline_ns = clock_monotonic_ns() + duration_ns;
        AUTO_LOCK(&store->closing_mutex);

        while (!store->closing)
                if (!clock_condition_wait(&store->closing_began, &store->closing_mutex,
                                          deadline_ns))
                        break;
        return !store->closing;
}

void *monitor_run(void *argument)
{
        struct disk *disk = argument;
        int64_t pause_ns = TICK_NS;

        while (rest(disk->store, pause_ns)) {
                /* A disk that passes the probe and fails again at once is tried less often. */
                pause_ns = disk->state == DISK_FAILED ? MIN(2 * pause_ns, MAX_BACKOFF_NS) : TICK_NS;
                lingering_collect(disk);
                monitor_inspect(disk, false);
        }
        return NULL;
}
