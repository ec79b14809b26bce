/* Who may use how much of each disk (T3). Pure bookkeeping, under the store's space_mutex. */
#include "base/cleanup.h"
#include "disk.h"

/* Left free on the filesystem, for the catalog and for its other users. */
#define MARGIN_SHARE 50
#define MIN_MARGIN_BYTES (512 * KIB)
#define MAX_MARGIN_BYTES (256 * MIB)
#define MARGIN_INODES 8

static uint64_t less(uint64_t amount, uint64_t taken)
{
        return amount > taken ? amount - taken : 0;
}

static uint64_t margin_bytes(const struct space *space)
{
        return MIN(MAX(space->total_bytes / MARGIN_SHARE, MIN_MARGIN_BYTES), MAX_MARGIN_BYTES);
}

static uint64_t used_bytes(const struct space *space)
{
        return space->data_bytes + space->catalog_bytes + space->folder_bytes;
}

static uint64_t room_bytes(const struct disk *disk)
{
        const struct space *space = &disk->space;

        if (disk->state == DISK_FAILED)
                return 0;
        return MIN(less(space->limit_bytes, used_bytes(space)), space->free_bytes);
}

static uint64_t usable_bytes(const struct space *space)
{
        return less(space->capacity_bytes, margin_bytes(space));
}

/* Equal shares, except that what a small disk cannot hold goes to the others. */
static void share_size(struct store *store)
{
        uint64_t left_bytes = store->settings->size_bytes;
        bool served[SETTINGS_MAX_DISKS] = {false};

        for (unsigned waiting = store->disk_count; waiting > 0; waiting--) {
                unsigned smallest = 0;

                while (served[smallest])
                        smallest++;
                for (unsigned i = smallest + 1; i < store->disk_count; i++)
                        if (!served[i] && usable_bytes(&store->disks[i].space) <
                                                  usable_bytes(&store->disks[smallest].space))
                                smallest = i;
                struct space *space = &store->disks[smallest].space;
                space->limit_bytes = MIN(left_bytes / waiting, usable_bytes(space));
                left_bytes -= space->limit_bytes;
                served[smallest] = true;
        }
}

static uint64_t percent_of(const struct store *store, uint64_t bytes)
{
        return (uint64_t)((double)bytes * store->settings->size_percent / 100);
}

static void set_capacity(struct disk *disk, uint64_t capacity_bytes)
{
        struct space *space = &disk->space;

        space->capacity_bytes = capacity_bytes;
        if (disk->store->settings->size_bytes)
                share_size(disk->store);
        else
                space->limit_bytes =
                        MIN(percent_of(disk->store, capacity_bytes), usable_bytes(space));
}

static unsigned count_sharers(const struct store *store, dev_t device)
{
        unsigned count = 0;

        for (unsigned i = 0; i < store->disk_count; i++)
                count += store->disks[i].space.device == device;
        return MAX(count, 1);
}

bool space_measured(struct disk *disk, const struct statvfs *status, dev_t device,
                    uint64_t folder_bytes)
{
        AUTO_LOCK(&disk->store->space_mutex);
        struct space *space = &disk->space;
        uint64_t available_bytes = status->f_bavail * status->f_frsize;
        /* Some filesystems, such as btrfs, count no inodes. */
        bool lacks_inodes = status->f_files > 0 && status->f_favail < MARGIN_INODES;

        space->device = device;
        space->folder_bytes = folder_bytes;
        space->total_bytes = status->f_blocks * status->f_frsize;
        unsigned sharers = count_sharers(disk->store, device);
        space->free_bytes = lacks_inodes ? 0 : less(available_bytes, margin_bytes(space)) / sharers;

        /* The limit follows only a clear gain, so that it does not waver. Bytes that are granted
         * but not yet written would count twice, so a busy disk goes by its free space alone. */
        uint64_t capacity = available_bytes / sharers + (space->granted ? 0 : used_bytes(space));
        if (capacity > space->capacity_bytes + space->capacity_bytes / 8)
                set_capacity(disk, capacity);
        space->granted = false;

        return lacks_inodes ||
               available_bytes < margin_bytes(space) / (disk->state == DISK_FULL ? 1 : 2);
}

void space_exhausted(struct disk *disk)
{
        AUTO_LOCK(&disk->store->space_mutex);
        disk->space.free_bytes = 0;
}

static void release(struct space *space, uint64_t bytes)
{
        space->data_bytes = less(space->data_bytes, bytes);
        space->free_bytes += bytes;
}

void space_linger(struct disk *disk, uint64_t bytes)
{
        AUTO_LOCK(&disk->store->space_mutex);
        disk->space.lingering_bytes += bytes;
}

void space_end_linger(struct disk *disk, uint64_t bytes)
{
        AUTO_LOCK(&disk->store->space_mutex);
        disk->space.lingering_bytes -= bytes;
        release(&disk->space, bytes);
}

uint64_t store_footprint(struct store *store, unsigned disk, uint64_t length)
{
        uint64_t block_bytes = store->disks[disk].block_bytes;

        return roundup(length, block_bytes);
}

int store_pick_disk(struct store *store)
{
        AUTO_LOCK(&store->space_mutex);
        int best = -EIO;

        for (unsigned i = 0; i < store->disk_count; i++)
                if (store_disk_state(store, i) != DISK_FAILED &&
                    (best < 0 || room_bytes(&store->disks[i]) > room_bytes(&store->disks[best])))
                        best = (int)i;
        return best;
}

static bool grant(struct disk *disk, uint64_t bytes)
{
        AUTO_LOCK(&disk->store->space_mutex);

        if (bytes > room_bytes(disk))
                return false;
        disk->space.data_bytes += bytes;
        disk->space.free_bytes -= bytes;
        disk->space.granted = true;
        return true;
}

int store_reserve(struct store *store, unsigned disk, uint64_t bytes)
{
        if (store->disks[disk].state == DISK_FAILED)
                return -EIO;
        if (grant(&store->disks[disk], bytes))
                return 0;
        lingering_collect(&store->disks[disk]);
        return grant(&store->disks[disk], bytes) ? 0 : -ENOSPC;
}

void store_release(struct store *store, unsigned disk, uint64_t bytes)
{
        AUTO_LOCK(&store->space_mutex);
        release(&store->disks[disk].space, bytes);
}

void store_charge(struct store *store, unsigned disk, uint64_t bytes)
{
        AUTO_LOCK(&store->space_mutex);
        struct space *space = &store->disks[disk].space;

        space->data_bytes += bytes;
        set_capacity(&store->disks[disk], MIN(space->capacity_bytes + bytes, space->total_bytes));
}

void store_set_catalog_bytes(struct store *store, unsigned disk, uint64_t bytes)
{
        AUTO_LOCK(&store->space_mutex);
        store->disks[disk].space.catalog_bytes = bytes;
}

uint64_t store_ceiling_bytes(struct store *store, unsigned disk)
{
        AUTO_LOCK(&store->space_mutex);
        uint64_t total_bytes = store->disks[disk].space.total_bytes;

        return store->settings->size_bytes ? MIN(store->settings->size_bytes, total_bytes)
                                           : percent_of(store, total_bytes);
}

uint64_t store_excess_bytes(struct store *store, unsigned disk)
{
        AUTO_LOCK(&store->space_mutex);
        const struct space *space = &store->disks[disk].space;

        return less(used_bytes(space), space->limit_bytes);
}

static void add_usage(struct disk *disk, struct disk_usage *usage)
{
        AUTO_LOCK(&disk->store->space_mutex);

        usage->limit_bytes += disk->space.limit_bytes;
        usage->used_bytes += used_bytes(&disk->space);
        usage->overhead_bytes += disk->space.catalog_bytes + disk->space.folder_bytes;
        usage->lingering_bytes += disk->space.lingering_bytes;
        usage->room_bytes += room_bytes(disk);
}

void store_disk_usage(struct store *store, unsigned index, struct disk_usage *usage)
{
        struct disk *disk = &store->disks[index];

        *usage = (struct disk_usage){
                .path = disk->path, .id = disk->id, .state = store_disk_state(store, index)};
        add_usage(disk, usage);
}

void store_usage(struct store *store, struct disk_usage *usage)
{
        *usage = (struct disk_usage){0};
        for (unsigned i = 0; i < store->disk_count; i++)
                add_usage(&store->disks[i], usage);
}
