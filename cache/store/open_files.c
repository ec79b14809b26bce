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

void open_files_init(struct open_files *files)
{
        pthread_mutex_init(&files->mutex, NULL);
        TAILQ_INIT(&files->by_use);
        files->limit = MIN(MAX(descriptors_limit() / SHARE_OF_DESCRIPTORS, MIN_OPEN_FILES),
                           MAX_OPEN_FILES);
}

static void close_file(struct task *task)
{
        struct open_file *file = CONTAINER_OF(task, struct open_file, closing);

        close(file->fd);
        free(file);
}

static bool drop_reference(struct open_file *file)
{
        return file && atomic_fetch_sub(&file->references, 1) == 1;
}

void open_file_unref(struct open_file *file)
{
        if (drop_reference(file) && pool_submit(file->disk->pool, &file->closing) < 0)
                close_file(&file->closing);
}

static struct open_file *find(struct open_files *files, const struct disk *disk, uint64_t id,
                              bool direct)
{
        for (struct table_entry *entry = table_find(&files->table, hash_number(id)); entry;
             entry = table_find_next(entry)) {
                struct open_file *file = CONTAINER_OF(entry, struct open_file, entry);

                if (file->disk == disk && file->direct == direct)
                        return file;
        }
        return NULL;
}

/* Hands the table's reference to the caller. Takes NULL. */
static struct open_file *take_out(struct open_files *files, struct open_file *file)
{
        if (file) {
                table_remove(&files->table, &file->entry);
                TAILQ_REMOVE(&files->by_use, file, by_use);
        }
        return file;
}

static struct open_file *reuse(struct disk *disk, uint64_t id, bool direct, uint64_t *epoch)
{
        struct open_files *files = &disk->store->open_files;
        AUTO_LOCK(&files->mutex);
        struct open_file *file = find(files, disk, id, direct);

        *epoch = files->epochs[id % OPEN_FILE_EPOCHS];
        if (file) {
                file->references++;
                TAILQ_REMOVE(&files->by_use, file, by_use);
                TAILQ_INSERT_TAIL(&files->by_use, file, by_use);
        }
        return file;
}

/* Returns the file that had to make room, if any. */
static struct open_file *remember(struct open_file *file, uint64_t epoch)
{
        struct open_files *files = &file->disk->store->open_files;
        AUTO_LOCK(&files->mutex);

        if (epoch != files->epochs[file->id % OPEN_FILE_EPOCHS] ||
            find(files, file->disk, file->id, file->direct))
                return NULL;
        file->references++;
        table_insert(&files->table, &file->entry, hash_number(file->id));
        TAILQ_INSERT_TAIL(&files->by_use, file, by_use);
        return files->table.count > files->limit ? take_out(files, TAILQ_FIRST(&files->by_use))
                                                 : NULL;
}

int open_files_get(struct disk *disk, uint64_t id, bool direct, struct open_file **found)
{
        uint64_t epoch;

        *found = reuse(disk, id, direct, &epoch);
        if (*found)
                return 0;
        AUTO_FREE struct open_file *file = malloc(sizeof(*file));
        if (!file)
                return -ENOMEM;
        int fd = file_open(disk, id, O_RDWR | (direct ? O_DIRECT : 0));
        if (fd < 0)
                return fd;
        *file = (struct open_file){.closing.run = close_file,
                                   .disk = disk,
                                   .id = id,
                                   .fd = fd,
                                   .direct = direct,
                                   .references = 1};
        open_file_unref(remember(file, epoch));
        *found = take_pointer(&file);
        return 0;
}

void open_files_forget(struct disk *disk, uint64_t id)
{
        struct open_files *files = &disk->store->open_files;
        struct open_file *forgotten[2];

        pthread_mutex_lock(&files->mutex);
        files->epochs[id % OPEN_FILE_EPOCHS]++;
        forgotten[0] = take_out(files, find(files, disk, id, false));
        forgotten[1] = take_out(files, find(files, disk, id, true));
        pthread_mutex_unlock(&files->mutex);
        for (size_t i = 0; i < ARRAY_LENGTH(forgotten); i++)
                if (drop_reference(forgotten[i]))
                        close_file(&forgotten[i]->closing);
}

void open_files_clear(struct open_files *files)
{
        AUTO_LOCK(&files->mutex);

        while (!TAILQ_EMPTY(&files->by_use))
                open_file_unref(take_out(files, TAILQ_FIRST(&files->by_use)));
        table_clear(&files->table);
}
