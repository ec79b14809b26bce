/* Unlinked files that a job may still have open or mapped. The kernel ends an inotify watch when
 * it frees the file, which tells us when its space is back without costing a descriptor. Where no
 * watch can be had, the space is released at once and only the filesystem's free count guards it.
 */
#include <fcntl.h>
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "disk.h"

struct lingerer {
        struct table_entry entry;
        uint64_t bytes;
};

static int notify_fd(struct disk *disk)
{
        AUTO_LOCK(&disk->lingering_mutex);

        if (disk->notify_fd < 0)
                disk->notify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        return disk->notify_fd;
}

/* Stops waiting for one file, and returns its bytes. Needs the lingering_mutex. */
static uint64_t drop(struct disk *disk, struct table_entry *entry)
{
        if (!entry)
                return 0;
        AUTO_FREE struct lingerer *lingerer = CONTAINER_OF(entry, struct lingerer, entry);
        table_remove(&disk->lingering, entry);
        return lingerer->bytes;
}

static uint64_t drop_all(struct disk *disk)
{
        struct table_entry *next = table_step(&disk->lingering, NULL);
        uint64_t bytes = 0;

        while (next) {
                struct table_entry *entry = next;

                next = table_step(&disk->lingering, entry);
                bytes += drop(disk, entry);
        }
        return bytes;
}

static uint64_t read_events(struct disk *disk)
{
        AUTO_LOCK(&disk->lingering_mutex);
        struct inotify_event event; /* Events on a file carry no name. */
        uint64_t bytes = 0;

        while (disk->lingering.count > 0 && read(disk->notify_fd, &event, sizeof(event)) > 0)
                if (event.mask & IN_Q_OVERFLOW)
                        bytes += drop_all(disk);
                else
                        bytes += drop(disk, table_find(&disk->lingering, hash_number(event.wd)));
        return bytes;
}

void lingering_collect(struct disk *disk)
{
        space_end_linger(disk, read_events(disk));
}

int lingering_unlink(struct disk *disk, const char *path, uint64_t bytes)
{
        char full_path[FILE_PATH_BYTES + 32];
        AUTO_FREE struct lingerer *lingerer = malloc(sizeof(*lingerer));
        /* Keeps the file, and so its event, from coming before its record. */
        int fd = openat(disk->folder_fd, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

        if (unlinkat(disk->folder_fd, path, 0) < 0 && errno != ENOENT) {
                int error = -errno;

                cleanup_close(&fd);
                return error;
        }
        snprintf(full_path, sizeof(full_path), "/proc/self/fd/%d", fd);
        int watch = lingerer && fd >= 0
                            ? inotify_add_watch(notify_fd(disk), full_path, IN_DELETE_SELF)
                            : -1;
        space_linger(disk, bytes);
        if (watch >= 0) {
                AUTO_LOCK(&disk->lingering_mutex);
                lingerer->bytes = bytes;
                table_insert(&disk->lingering, &lingerer->entry, hash_number(watch));
                take_pointer(&lingerer);
        } else {
                space_end_linger(disk, bytes);
        }
        cleanup_close(&fd);
        lingering_collect(disk);
        return 0;
}

void lingering_destroy(struct disk *disk)
{
        drop_all(disk);
        table_clear(&disk->lingering);
        cleanup_close(&disk->notify_fd);
        pthread_mutex_destroy(&disk->lingering_mutex);
}
