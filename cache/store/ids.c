/* File ids (T1). A worker starts above both the clock, in nanoseconds, and the ceiling that earlier
 * workers recorded. Its own ceiling is durable on a disk before its first file is made there. So an
 * id could return only if the record were lost and the clock went back as well. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "disk.h"

struct record {
        uint64_t ceiling;
        uint64_t complement;
};

void ids_read(struct disk *disk)
{
        struct record record;
        AUTO_CLOSE int fd = openat(disk->folder_fd, IDS_NAME, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);

        if (fd >= 0 && read(fd, &record, sizeof(record)) == sizeof(record) &&
            record.ceiling == ~record.complement && record.ceiling < INT64_MAX - IDS_PER_WORKER)
                disk->recorded_id_ceiling = record.ceiling;
}

int ids_record(struct disk *disk)
{
        if (disk->ids_recorded)
                return 0;
        uint64_t ceiling = MAX(disk->store->first_id + IDS_PER_WORKER, disk->recorded_id_ceiling);
        struct record record = {ceiling, ~ceiling};
        int result = folder_write_file(disk->folder_fd, IDS_NAME, 0, &record, sizeof(record));

        if (result == 0)
                disk->ids_recorded = true;
        return result;
}

uint64_t store_new_id(struct store *store)
{
        return atomic_fetch_add(&store->next_id, 1);
}

uint64_t store_first_id(const struct store *store)
{
        return store->first_id;
}

bool store_was_used(struct store *store, unsigned disk)
{
        return store->disks[disk].recorded_id_ceiling != 0;
}
