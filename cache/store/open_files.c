/* The most recently used cache files, kept open.
 *
 * O1: the table holds one reference to each of its files, and each user another.
 * O2: a file that was forgotten while it was being opened does not enter the table, where it would
 *     hold the space of an unlinked file. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "disk.h"

#define MIN_OPEN_FILES 4
#define MAX_OPEN_FILES 1024
#define SHARE_OF_DESCRIPTORS 8
/* Waking a thread costs more than closing a file. */
#define SHARE_CLOSED_AT_ONCE 16
#define ANY_FLAGS (-1)

void open_files_init(struct open_files *files)
{
        pthread_mutex_init(&files->mutex, NULL);
        TAILQ_INIT(&files->by_use);
        files->limit = MIN(MAX(descriptors_limit() / SHARE_OF_DESCRIPTORS, MIN_OPEN_FILES),
                           MAX_OPEN_FILES);
}

static void close_chain(struct task *task)
{
        struct open_file *next;

        for (struct open_file *file = CONTAINER_OF(task, struct open_file, closing); file;
             file = next) {
                next = file->next_closing;
                close(file->fd);
                free(file);
        }
}

/* Takes NULL. */
static void close_later(struct open_file *chain)
{
        if (chain && pool_submit(chain->disk->pool, &chain->closing) < 0)
                close_chain(&chain->closing);
}

static bool drop_reference(struct open_file *file)
{
        return file && atomic_fetch_sub(&file->references, 1) == 1;
}

void open_file_unref(struct open_file *file)
{
        if (drop_reference(file))
                close_later(file);
}

static struct open_file *find(struct open_files *files, const struct disk *disk, uint64_t id,
                              int flags)
{
        for (struct table_entry *entry = table_find(&files->table, hash_number(id)); entry;
             entry = table_find_next(entry)) {
                struct open_file *file = CONTAINER_OF(entry, struct open_file, entry);

                if (file->disk == disk && (flags == ANY_FLAGS || file->flags == flags))
                        return file;
        }
        return NULL;
}

/* Drops the table's reference. If that was the last, the file joins the chain. */
static void take_out(struct open_files *files, struct open_file *file, struct open_file **chain)
{
        table_remove(&files->table, &file->entry);
        TAILQ_REMOVE(&files->by_use, file, by_use);
        if (drop_reference(file)) {
                file->next_closing = *chain;
                *chain = file;
        }
}

/* Each disk's files get a chain of their own, so that a stalled one holds up no other's. */
static void trim(struct open_files *files, size_t count)
{
        struct open_file *chains[SETTINGS_MAX_DISKS] = {NULL};

        while (files->table.count > count) {
                struct open_file *oldest = TAILQ_FIRST(&files->by_use);

                take_out(files, oldest, &chains[oldest->disk - oldest->disk->store->disks]);
        }
        for (size_t i = 0; i < ARRAY_LENGTH(chains); i++)
                close_later(chains[i]);
}

static struct open_file *reuse(struct disk *disk, uint64_t id, int flags, uint64_t *epoch)
{
        struct open_files *files = &disk->store->open_files;
        AUTO_LOCK(&files->mutex);
        struct open_file *file = find(files, disk, id, flags);

        *epoch = files->epochs[id % OPEN_FILE_EPOCHS];
        if (file) {
                file->references++;
                TAILQ_REMOVE(&files->by_use, file, by_use);
                TAILQ_INSERT_TAIL(&files->by_use, file, by_use);
        }
        return file;
}

static void remember(struct open_file *file, uint64_t epoch)
{
        struct open_files *files = &file->disk->store->open_files;
        AUTO_LOCK(&files->mutex);

        if (epoch != files->epochs[file->id % OPEN_FILE_EPOCHS] ||
            find(files, file->disk, file->id, file->flags))
                return;
        file->references++;
        table_insert(&files->table, &file->entry, hash_number(file->id));
        TAILQ_INSERT_TAIL(&files->by_use, file, by_use);
        if (files->table.count > files->limit)
                trim(files, files->limit - files->limit / SHARE_CLOSED_AT_ONCE);
}

int open_files_get(struct disk *disk, uint64_t id, int flags, struct open_file **found)
{
        uint64_t epoch;

        *found = reuse(disk, id, flags, &epoch);
        if (*found)
                return 0;
        AUTO_FREE struct open_file *file = malloc(sizeof(*file));
        if (!file)
                return -ENOMEM;
        int fd = file_open(disk, id, flags);
        if (fd < 0)
                return fd;
        *file = (struct open_file){.closing.run = close_chain,
                                   .disk = disk,
                                   .id = id,
                                   .fd = fd,
                                   .flags = flags,
                                   .references = 1};
        remember(file, epoch);
        *found = take_pointer(&file);
        return 0;
}

void open_files_forget(struct disk *disk, uint64_t id)
{
        struct open_files *files = &disk->store->open_files;
        struct open_file *chain = NULL;

        pthread_mutex_lock(&files->mutex);
        files->epochs[id % OPEN_FILE_EPOCHS]++;
        for (struct open_file *file; (file = find(files, disk, id, ANY_FLAGS));)
                take_out(files, file, &chain);
        pthread_mutex_unlock(&files->mutex);
        if (chain)
                close_chain(&chain->closing);
        residents_forget(disk, id);
}

void open_files_clear(struct open_files *files)
{
        AUTO_LOCK(&files->mutex);

        trim(files, 0);
        table_clear(&files->table);
}
