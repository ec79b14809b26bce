/* Keeps the inodes of recently opened cache files in the kernel's memory. A dataset that is larger
 * than RAM pushes them out in every epoch, and each open would then wait for a disk's thread and
 * for the disk. An inaccessible mapping holds an inode without taking a descriptor.
 *
 * R1: a file is let go when it is unlinked, since it would hold its space. One that somebody else
 *     removes is let go after STAY_NS, or as soon as the disk is full.
 * R2: a child process inherits none. A holder that is replaced would keep them for good. */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "disk.h"

/* Half of the mappings that Linux allows a process by default; about 50 MiB in the kernel. Nothing
 * gives way when they are taken: shuffled epochs would then find none resident. */
#define MAX_RESIDENTS 32768
#define STAY_NS (5 * 60 * SECOND_NS)

struct resident {
        struct table_entry entry;
        TAILQ_ENTRY(resident) by_age;
        void *mapping;
        int64_t since_ns;
};

void residents_init(struct residents *residents)
{
        pthread_mutex_init(&residents->mutex, NULL);
        TAILQ_INIT(&residents->by_age);
}

/* Takes NULL. */
static void let_go(struct resident *resident)
{
        if (resident && resident->mapping != MAP_FAILED)
                munmap(resident->mapping, 1);
        free(resident);
}

static struct resident *take_out(struct residents *residents, struct resident *resident)
{
        table_remove(&residents->table, &resident->entry);
        TAILQ_REMOVE(&residents->by_age, resident, by_age);
        return resident;
}

static struct resident *take_id(struct residents *residents, uint64_t id)
{
        AUTO_LOCK(&residents->mutex);
        struct table_entry *entry = table_find(&residents->table, hash_number(id));

        return entry ? take_out(residents, CONTAINER_OF(entry, struct resident, entry)) : NULL;
}

static struct resident *take_older(struct residents *residents, int64_t limit_ns)
{
        AUTO_LOCK(&residents->mutex);
        struct resident *oldest = TAILQ_FIRST(&residents->by_age);

        return oldest && oldest->since_ns <= limit_ns ? take_out(residents, oldest) : NULL;
}

static bool has_room(struct disk *disk)
{
        AUTO_LOCK(&disk->residents.mutex);

        return disk->residents.table.count < MAX_RESIDENTS / disk->store->disk_count;
}

static bool enter(struct residents *residents, uint64_t id, struct resident *resident)
{
        AUTO_LOCK(&residents->mutex);

        if (table_find(&residents->table, hash_number(id)))
                return false;
        resident->since_ns = clock_monotonic_ns();
        table_insert(&residents->table, &resident->entry, hash_number(id));
        TAILQ_INSERT_TAIL(&residents->by_age, resident, by_age);
        return true;
}

void residents_add(struct disk *disk, uint64_t id, int fd)
{
        struct resident *resident = has_room(disk) ? malloc(sizeof(*resident)) : NULL;
        struct stat status;

        if (!resident)
                return;
        resident->mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
        if (resident->mapping == MAP_FAILED || madvise(resident->mapping, 1, MADV_DONTFORK) < 0 ||
            !enter(&disk->residents, id, resident))
                let_go(resident);
        else if (fstat(fd, &status) < 0 || status.st_nlink == 0) /* The unlink came first. */
                residents_forget(disk, id);
}

void residents_forget(struct disk *disk, uint64_t id)
{
        let_go(take_id(&disk->residents, id));
}

static void let_older_go(struct disk *disk, int64_t limit_ns)
{
        for (struct resident *resident; (resident = take_older(&disk->residents, limit_ns));)
                let_go(resident);
}

void residents_expire(struct disk *disk)
{
        let_older_go(disk, disk->state == DISK_FULL ? INT64_MAX : clock_monotonic_ns() - STAY_NS);
}

void residents_destroy(struct disk *disk)
{
        let_older_go(disk, INT64_MAX);
        table_clear(&disk->residents.table);
        pthread_mutex_destroy(&disk->residents.mutex);
}
