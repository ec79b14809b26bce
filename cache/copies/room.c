/* Who gets room on a disk, and when. A newcomer's victims are chosen as it is admitted, so each is
 * judged against that newcomer, and they leave while it is being fetched. */
#include "internal.h"

/* How long after room was lacking reclaim keeps ahead of need. Until it is lacking, nothing is
 * evicted, so a dataset may fill the cache to the brim. */
#define PRESSURE_NS (5 * SECOND_NS)
/* How long reads go through after no room could be had. */
#define REFUSAL_NS SECOND_NS
#define RETRY_NS (50 * MILLISECOND_NS)

/* Room that is made ahead of need goes to whoever comes, so it is made only on the terms of the
 * last who came. One extent's three reads earn its own place, and no room for others. */
static void note_taker(struct shelf *shelf, const struct eviction_newcomer *newcomer)
{
        shelf->presser = *newcomer;
        if (newcomer->wanted_since_ms != EVICTION_AT_ONCE)
                shelf->presser.wanted_since_ms = 0;
}

static void press(struct shelf *shelf, const struct eviction_newcomer *newcomer)
{
        note_taker(shelf, newcomer);
        shelf->pressed_until_ns = clock_monotonic_ns() + PRESSURE_NS;
        pthread_cond_signal(&shelf->reclaim_wanted);
}

static void await_room(struct copy *copy, uint32_t index)
{
        copy->extents[index].awaited = true;
        copy_shelf(copy)->leaving_bytes += extent_footprint(copy, index);
        counter_add(copies_of(copy)->counters, COUNTER_EVICTED_BYTES, extent_length(copy, index));
}

bool room_evict(struct copy *copy, uint32_t index)
{
        struct shelf *shelf = copy_shelf(copy);

        if (copy->ever_lent || copy->stored_count == 1) {
                for (uint32_t i = 0; i < copy_extent_count(copy); i++)
                        if (extent_is_stored(copy, i))
                                await_room(copy, i);
                copy_doom(copy);
                return true;
        }
        if (shelf->victim_count == MAX_VICTIMS)
                return false;
        await_room(copy, index);
        order_remove(copy, index);
        extent_set_state(copy, index, EXTENT_LEAVING);
        shelf->victims[shelf->victim_count++] = (struct victim){copy_hold(copy), copy->id, index};
        pthread_cond_signal(&shelf->reclaim_wanted);
        return true;
}

int64_t room_coming_bytes(struct shelf *shelf)
{
        struct disk_usage usage;

        store_disk_usage(shelf->copies->store, shelf->disk, &usage);
        shelf->expected_bytes = clock_monotonic_ns() < shelf->expected_until_ns
                                        ? MIN(shelf->expected_bytes, usage.lingering_bytes)
                                        : 0;
        return (int64_t)(usage.room_bytes + shelf->expected_bytes + shelf->leaving_bytes) -
               (int64_t)store_excess_bytes(shelf->copies->store, shelf->disk);
}

static bool has_room(struct shelf *shelf, const struct copy *copy, uint32_t index)
{
        uint64_t bytes =
                store_footprint(copies_of(copy)->store, shelf->disk, extent_length(copy, index));

        return (int64_t)(shelf->pending_bytes + bytes) - (int64_t)shelf->placing_bytes <=
               room_coming_bytes(shelf);
}

/* Once all disks are full, the newcomer belongs where the next victim is. */
static unsigned pick_among_full_disks(const struct copy *copy, unsigned roomiest)
{
        struct copies *copies = copies_of(copy);
        struct eviction_item *best = NULL;
        unsigned picked = roomiest;

        for (unsigned disk = 0; disk < copies->shelf_count; disk++) {
                struct eviction_item *victim = eviction_next_victim(copies->order, disk);

                if (shelf_has_failed(&copies->shelves[disk]))
                        continue;
                if (has_room(&copies->shelves[disk], copy, 0))
                        return disk;
                if (victim && (!best || eviction_precedes(copies->order, victim, best))) {
                        best = victim;
                        picked = disk;
                }
        }
        return picked;
}

int room_place(struct copy *copy)
{
        struct copies *copies = copies_of(copy);

        if (copy->placed)
                return 0;

        int disk = store_pick_disk(copies->store);

        if (disk < 0)
                return disk;
        copy->disk = (uint8_t)disk;
        if (copies->shelf_count > 1 && !has_room(copy_shelf(copy), copy, 0))
                copy->disk = (uint8_t)pick_among_full_disks(copy, copy->disk);
        copy->placed = true;
        return 0;
}

uint64_t room_note_miss(const struct piece *piece)
{
        struct copy *copy = piece->copy;
        struct eviction_miss miss = {extent_key(copy, piece->index), (uint32_t)piece->start,
                                     (uint32_t)piece->length};

        /* A cache that never fills keeps no history. */
        if (room_place(copy) < 0 ||
            (has_room(copy_shelf(copy), copy, piece->index) &&
             !eviction_exceeds_quota(copy->group, extent_length(copy, piece->index))))
                return 0;
        return eviction_note_miss(copy->group, &miss, order_now_ms());
}

static bool displace(struct eviction_item *victim, const struct eviction_newcomer *newcomer)
{
        uint32_t index;

        if (!victim || !eviction_gives_way(victim, newcomer))
                return false;

        struct copy *copy = order_copy_of(victim, &index);

        return room_evict(copy, index);
}

static bool make_room(struct copy *copy, uint32_t index, const struct eviction_newcomer *newcomer)
{
        struct shelf *shelf = copy_shelf(copy);

        /* A preload fails where a read goes through, and a loan or a pin may have ended since. */
        if (newcomer->wanted_since_ms == EVICTION_AT_ONCE)
                shelf->refusing_until_ns = 0;
        while (!has_room(shelf, copy, index)) {
                struct eviction_item *victim =
                        eviction_next_victim(copies_of(copy)->order, copy->disk);

                /* A preload can wait for what is on its way in or out. */
                if (newcomer->wanted_since_ms == EVICTION_AT_ONCE &&
                    (!victim || shelf->victim_count == MAX_VICTIMS))
                        return true;
                if (clock_monotonic_ns() < shelf->refusing_until_ns)
                        return false;
                if (!displace(victim, newcomer))
                        return false;
                press(shelf, newcomer);
        }
        note_taker(shelf, newcomer);
        return true;
}

bool room_admits(struct copy *copy, uint32_t index, uint64_t wanted_since_ms)
{
        struct shelf *shelf = copy_shelf(copy);
        struct eviction_newcomer newcomer = {copy->group, wanted_since_ms, order_now_ms()};
        size_t length = extent_length(copy, index);
        struct disk_usage usage;

        eviction_note_activity(copy->group, newcomer.now_ms);
        store_disk_usage(copies_of(copy)->store, copy->disk, &usage);
        if (usage.state == DISK_FAILED)
                return false;
        if (shelf->ready && usage.state == DISK_FULL) {
                press(shelf, &newcomer);
                return false;
        }
        if (shelf->ready && wanted_since_ms == EVICTION_AT_ONCE &&
            copy->version.size_bytes + usage.overhead_bytes > usage.limit_bytes)
                return false;
        while (eviction_exceeds_quota(copy->group, length))
                if (!displace(eviction_quota_victim(copy->group, length), &newcomer))
                        return false;
        /* Until the load has ended, the room that shows may be taken: see room_reserve(). */
        return !shelf->ready || make_room(copy, index, &newcomer);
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
                        pthread_cond_signal(&shelf->reclaim_wanted);
                }
                shelf->wanted_bytes += bytes;
                copies_wait(copies, now_ns + RETRY_NS);
                shelf->wanted_bytes -= bytes;
        }
        shelf->refusing_until_ns = now_ns + REFUSAL_NS;
        return -ENOSPC;
}
