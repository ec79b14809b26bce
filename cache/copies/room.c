/* Who gets room on a disk, and when. */
#include "internal.h"

/* How long after room was lacking reclaim keeps ahead of need. Until it is lacking, nothing is
 * evicted, so a dataset may fill the cache to the brim. */
#define PRESSURE_NS (5 * SECOND_NS)
/* How long reads go through after no room could be had. */
#define REFUSAL_NS SECOND_NS
#define RETRY_NS (50 * MILLISECOND_NS)

static void press(struct shelf *shelf)
{
        shelf->pressed_until_ns = clock_monotonic_ns() + PRESSURE_NS;
        pthread_cond_signal(&shelf->reclaim_wanted);
}

bool room_admits(struct copy *copy, uint32_t index, enum fill_purpose purpose)
{
        struct shelf *shelf = copy_shelf(copy);
        struct disk_usage usage;

        store_disk_usage(copy->copies->store, copy->disk, &usage);
        if (usage.state == DISK_FAILED)
                return false;
        if (!shelf->ready)
                return true;
        if (usage.state == DISK_FULL) {
                press(shelf);
                return false;
        }
        if (purpose == FILL_PRELOAD)
                return copy->version.size_bytes + usage.overhead_bytes <= usage.limit_bytes;
        if (shelf->pending_bytes + extent_footprint(copy, index) <= usage.room_bytes)
                return true;
        if (clock_monotonic_ns() < shelf->refusing_until_ns)
                return false;
        /* What is on its way in or out is not in the order, but will give way. */
        if (!eviction_next_victim(copy->copies->order, copy->disk))
                return shelf->pending_bytes > 0 || shelf->doomed || shelf->reclaiming ||
                       usage.lingering_bytes > 0;
        return true;
}

int room_reserve(struct shelf *shelf, uint64_t bytes)
{
        struct copies *copies = shelf->copies;
        int64_t now_ns = clock_monotonic_ns();
        int64_t deadline_ns = now_ns + PATIENCE_NS;
        uint64_t futile_rounds = shelf->futile_rounds;

        for (; now_ns < deadline_ns && !copies->stopping; now_ns = clock_monotonic_ns()) {
                if (shelf_has_failed(shelf))
                        return -EIO;
                if (shelf->ready) {
                        int error = store_reserve(copies->store, shelf->disk, bytes);

                        if (error != -ENOSPC)
                                return error;
                        if (now_ns < shelf->refusing_until_ns)
                                return -ENOSPC;
                        if (shelf->futile_rounds != futile_rounds)
                                break;
                        shelf->wanted_bytes = MAX(shelf->wanted_bytes, bytes);
                        press(shelf);
                }
                copies_wait(copies, now_ns + RETRY_NS);
        }
        shelf->refusing_until_ns = now_ns + REFUSAL_NS;
        return -ENOSPC;
}
