/* Starting and stopping the store. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "disk.h"

#define THREADS_PER_DISK 64
#define USUAL_BLOCK_BYTES 4096

static int add_disk(struct store *store, const char *path, int fd)
{
        struct disk *disk = &store->disks[store->disk_count++];
        struct stat status;

        disk->store = store;
        disk->path = path;
        disk->folder_fd = -1;
        disk->notify_fd = -1;
        disk->block_bytes = USUAL_BLOCK_BYTES;
        pthread_mutex_init(&disk->lingering_mutex, NULL);
        residents_init(&disk->residents);
        for (unsigned i = 0; i < STORE_FOLDERS; i++)
                disk->folder_changed[i] = true;
        disk->pool = pool_create("cache-disk", THREADS_PER_DISK);
        if (!disk->pool)
                return -ENOMEM;
        if (fd < 0)
                return 0;
        disk->folder_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        if (disk->folder_fd < 0)
                return -errno;
        /* Known before any disk is measured, since folders on one filesystem share its space. */
        if (store->settings->cache_count > 1 && fstat(fd, &status) == 0)
                disk->space.device = status.st_dev;
        return 0;
}

static int start(struct store *store, const int *disk_fds)
{
        const struct settings *settings = store->settings;
        uint64_t first_id = MAX(clock_wall_ns(), 1);
        int result = 0;

        for (unsigned i = 0; result == 0 && i < settings->cache_count; i++)
                result = add_disk(store, settings->caches[i], disk_fds[i]);
        for (unsigned i = 0; result == 0 && i < store->disk_count; i++) {
                monitor_inspect(&store->disks[i], true);
                first_id = MAX(first_id, store->disks[i].recorded_id_ceiling);
        }
        store->first_id = first_id;
        store->next_id = first_id;
        for (unsigned i = 0; result == 0 && i < store->disk_count; i++) {
                struct disk *disk = &store->disks[i];

                result = thread_start(&disk->monitor, "disk-monitor", monitor_run, disk);
                disk->has_monitor = result == 0;
        }
        return result;
}

int store_open(const struct settings *settings, const int *disk_fds,
               const struct source_identity *identity, struct store **opened,
               struct failure *failure)
{
        struct store *store = calloc(1, sizeof(*store));

        if (!store)
                return failure_set(failure, -ENOMEM, "out of memory");
        store->settings = settings;
        store->identity = *identity;
        store->deadline_ns =
                settings->disk_timeout_ns ? settings->disk_timeout_ns : SETTINGS_DISK_TIMEOUT_NS;
        pthread_mutex_init(&store->space_mutex, NULL);
        pthread_mutex_init(&store->closing_mutex, NULL);
        clock_condition_init(&store->closing_began);
        open_files_init(&store->open_files);
        if (settings->no_io_uring)
                snprintf(store->io_uring_reason, sizeof(store->io_uring_reason),
                         "turned off by --no-io-uring");
        else
                transfer_probe_io_uring(store->io_uring_reason, sizeof(store->io_uring_reason));

        int result = start(store, disk_fds);
        if (result < 0) {
                store_close(store);
                return failure_set(failure, result,
                                   "cannot start the cache: %s; check the limits on memory, "
                                   "threads and open files",
                                   error_text(result));
        }
        *opened = store;
        return 0;
}

static void stop_monitors(struct store *store)
{
        pthread_mutex_lock(&store->closing_mutex);
        store->closing = true;
        pthread_cond_broadcast(&store->closing_began);
        pthread_mutex_unlock(&store->closing_mutex);
        for (unsigned i = 0; i < store->disk_count; i++)
                if (store->disks[i].has_monitor)
                        pthread_join(store->disks[i].monitor, NULL);
}

void store_close(struct store *store)
{
        if (!store)
                return;
        stop_monitors(store);
        open_files_clear(&store->open_files);
        for (unsigned i = 0; i < store->disk_count; i++)
                if (store->disks[i].stuck_calls > 0)
                        store_keep_for_ever(store);
        if (store->kept_for_ever)
                return;
        for (unsigned i = 0; i < store->disk_count; i++) {
                struct disk *disk = &store->disks[i];

                pool_destroy(disk->pool);
                residents_destroy(disk);
                lingering_destroy(disk);
                if (disk->folder_fd >= 0)
                        close(disk->folder_fd);
        }
        pthread_mutex_destroy(&store->open_files.mutex);
        pthread_cond_destroy(&store->closing_began);
        pthread_mutex_destroy(&store->closing_mutex);
        pthread_mutex_destroy(&store->space_mutex);
        free(store);
}

void store_keep_for_ever(struct store *store)
{
        store->kept_for_ever = true;
}

bool store_is_suspended(const struct store *store)
{
        return store->settings->suspends_cache;
}

unsigned store_disk_count(const struct store *store)
{
        return store->disk_count;
}

enum disk_state store_disk_state(struct store *store, unsigned disk)
{
        return store_is_suspended(store) ? DISK_FAILED : store->disks[disk].state;
}

int store_folder_fd(struct store *store, unsigned disk)
{
        return store->disks[disk].folder_fd;
}

const char *store_io_uring_reason(const struct store *store)
{
        return store->io_uring_reason[0] ? store->io_uring_reason : NULL;
}
