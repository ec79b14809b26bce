/* A disk's reclaimer: it takes stock at the start, and then evicts and removes files (E2, E7). */
#include "internal.h"

#define ROUND_ITEMS 128
#define REST_NS SECOND_NS
#define POLL_NS (50 * MILLISECOND_NS)
#define MAX_HEADROOM_BYTES (256 * MIB)
#define HEADROOM_SHARE 64
#define PENDING_SHARE 16
/* The store needs a moment to learn that a file which was lent is really gone. Until then its
 * bytes are expected back, or far too much would be evicted. */
#define LINGER_NS (3 * SECOND_NS)

void reclaim_queue(struct copy *copy)
{
        struct shelf *shelf = copy_shelf(copy);

        if (copy->queued || copy->loans > 0)
                return;
        copy->queued = true;
        copy->extents[0].next_doomed = shelf->doomed;
        shelf->doomed = copy_hold(copy);
        pthread_cond_signal(&shelf->reclaim_wanted);
}

static void dequeue(struct copy *copy)
{
        copy->extents[0].item = (struct eviction_item){0};
        copy->queued = false;
        copy_release(copy);
}

/* Called before the store learns of the room, so that it never counts twice. */
static void stop_awaiting(struct copy *copy, uint32_t index)
{
        if (!copy->extents[index].awaited)
                return;
        copy->extents[index].awaited = false;
        copy_shelf(copy)->leaving_bytes -= extent_footprint(copy, index);
}

/* Waits. */
static void remove_file(struct shelf *shelf, struct copy *copy)
{
        copy_occupy(copy);
        struct store_file file = copy_file(copy);
        uint64_t bytes = copy_charged_bytes(copy);
        bool was_lent = copy->ever_lent;

        for (uint32_t i = 0; i < copy_extent_count(copy); i++)
                stop_awaiting(copy, i);
        copies_unlock(shelf->copies);
        int error = store_unlink(shelf->copies->store, file, bytes, was_lent);
        copies_lock(shelf->copies);
        copy_vacate(copy);
        if (error) {
                /* So that the next open begins anew, perhaps on another disk. */
                copy_retire(copy);
                copy->extents[0].next_doomed = shelf->stuck;
                shelf->stuck = copy;
                return;
        }
        if (was_lent) {
                int64_t now_ns = clock_monotonic_ns();

                if (now_ns >= shelf->expected_until_ns)
                        shelf->expected_bytes = 0;
                shelf->expected_bytes += bytes;
                shelf->expected_until_ns = now_ns + LINGER_NS;
        }
        for (uint32_t i = 0; i < copy_extent_count(copy); i++)
                if (copy->extents[i].state != EXTENT_ABSENT)
                        extent_set_state(copy, i, EXTENT_ABSENT);
        copy->id = 0;
        copy->grown_steps = 0;
        copy->doomed = false;
        copy->ever_lent = false;
        dequeue(copy);
}

/* Waits. */
static void remove_doomed(struct shelf *shelf)
{
        struct extents_batch *batch = extents_begin(shelf->copies->catalog, shelf->disk);
        struct copy *taken[ROUND_ITEMS];
        size_t count = 0;

        while (shelf->doomed && count < ROUND_ITEMS) {
                struct copy *copy = shelf->doomed;

                shelf->doomed = copy->extents[0].next_doomed;
                extents_remove(batch, copy->id);
                if (copy->loans > 0) /* Adopted since; its return queues it again. */
                        dequeue(copy);
                else
                        taken[count++] = copy;
        }
        extents_submit(batch, CATALOG_COMMITTED);
        copies_unlock(shelf->copies);
        /* The files go in any case: a row without its file is found out, and ids are not reused. */
        (void)extents_finish(batch);
        copies_lock(shelf->copies);
        for (size_t i = 0; i < count; i++)
                remove_file(shelf, taken[i]);
}

/* Waits. */
static void punch(struct victim victim)
{
        struct copy *copy = victim.copy;

        copy_occupy(copy);
        copies_unlock(copies_of(copy));
        int error = seal_punch(copy, victim.index, 1);
        copies_lock(copies_of(copy));
        stop_awaiting(copy, victim.index);
        if (error) {
                copy_doom(copy);
        } else {
                extent_set_state(copy, victim.index, EXTENT_ABSENT);
                store_release(copies_of(copy)->store, copy->disk,
                              extent_footprint(copy, victim.index));
        }
        copy_vacate(copy);
}

static void save_copies(struct extents_batch *batch, const struct victim *victims, size_t count)
{
        for (size_t i = 0; i < count; i++)
                victims[i].copy->unsaved = true;
        for (size_t i = 0; i < count; i++) {
                if (victims[i].copy->unsaved && !victims[i].copy->doomed)
                        record_save(batch, victims[i].copy);
                victims[i].copy->unsaved = false;
        }
}

/* Waits. */
static void punch_all(struct shelf *shelf, const struct victim *victims, size_t count)
{
        struct copies *copies = shelf->copies;
        struct extents_batch *batch = extents_begin(copies->catalog, shelf->disk);

        for (size_t i = 0; i < count; i++)
                extents_remove_sums(batch, victims[i].copy->id, victims[i].index);
        save_copies(batch, victims, count);
        extents_submit(batch, CATALOG_DURABLE);
        copies_unlock(copies);
        int error = extents_finish(batch);
        copies_lock(copies);
        for (size_t i = 0; i < count; i++) {
                if (error)
                        copy_doom(victims[i].copy);
                if (!victims[i].copy->doomed)
                        punch(victims[i]);
        }
        /* For the new seals. */
        batch = extents_begin(copies->catalog, shelf->disk);
        save_copies(batch, victims, count);
        extents_submit(batch, CATALOG_COMMITTED);
        extents_detach(batch);
        for (size_t i = 0; i < count; i++)
                copy_release(victims[i].copy);
}

/* Waits. */
static void punch_victims(struct shelf *shelf)
{
        struct victim victims[MAX_VICTIMS];
        size_t count = 0;

        for (unsigned i = 0; i < shelf->victim_count; i++) {
                struct victim victim = shelf->victims[i];

                if (victim.copy->id == victim.id && !victim.copy->doomed)
                        victims[count++] = victim;
                else
                        copy_release(victim.copy);
        }
        shelf->victim_count = 0;
        if (count > 0)
                punch_all(shelf, victims, count);
}

/* Evicts until this much is coming free, or a victim does not give way to the newcomer, if there is
 * one. Returns false if nothing was evicted. */
static bool evict(struct shelf *shelf, uint64_t wanted_bytes,
                  const struct eviction_newcomer *newcomer)
{
        unsigned count = 0;

        for (; count < ROUND_ITEMS && room_coming_bytes(shelf) < (int64_t)wanted_bytes; count++) {
                struct eviction_item *item =
                        eviction_next_victim(shelf->copies->order, shelf->disk);
                uint32_t index;

                if (!item || (newcomer && !eviction_gives_way(item, newcomer)))
                        break;

                struct copy *copy = order_copy_of(item, &index);

                if (!room_evict(copy, index))
                        break;
        }
        return count > 0;
}

/* Returns false if nothing was evicted. */
static bool keep_ahead(struct shelf *shelf, const struct disk_usage *usage, int64_t now_ns)
{
        uint64_t headroom = MIN(usage->limit_bytes / HEADROOM_SHARE, MAX_HEADROOM_BYTES);
        uint64_t needed = shelf->pending_bytes - MIN(shelf->placing_bytes, shelf->pending_bytes);

        needed = MIN(needed, usage->limit_bytes / PENDING_SHARE);
        /* Evicts only below half the headroom, so that each commit frees a good deal. */
        if (now_ns >= shelf->pressed_until_ns ||
            room_coming_bytes(shelf) >= (int64_t)(needed + headroom / 2))
                return false;
        shelf->presser.now_ms = order_now_ms();
        return evict(shelf, needed + headroom, usage->state == DISK_FULL ? NULL : &shelf->presser);
}

/* Waits. Returns how long to rest. */
static int64_t run_round(struct shelf *shelf)
{
        int64_t now_ns = clock_monotonic_ns();
        struct disk_usage usage;

        if (shelf->doomed || shelf->victim_count > 0) {
                punch_victims(shelf);
                if (shelf->doomed)
                        remove_doomed(shelf);
                return 0;
        }
        store_disk_usage(shelf->copies->store, shelf->disk, &usage);
        if (usage.state == DISK_FAILED)
                return REST_NS;
        if (shelf->stuck && now_ns >= shelf->retry_ns) {
                shelf->retry_ns = now_ns + REST_NS;
                shelf->doomed = take_pointer(&shelf->stuck);
                return 0;
        }

        /* A disk that others have filled shows no room whatever we free, so give way slowly. */
        if (usage.state == DISK_FULL && now_ns < shelf->give_way_ns)
                return REST_NS;
        if (evict(shelf, shelf->wanted_bytes, NULL) || keep_ahead(shelf, &usage, now_ns)) {
                if (usage.state == DISK_FULL) {
                        shelf->give_way_ns = now_ns + REST_NS;
                        shelf->pressed_until_ns = 0;
                }
                return 0;
        }
        if (shelf->expected_bytes)
                return POLL_NS;
        if (!shelf->placing_bytes && shelf->wanted_bytes > usage.room_bytes)
                shelf->futile_rounds++;
        return REST_NS;
}

/* Waits, and tries again for as long as the disk fails. */
static void take_stock(struct shelf *shelf)
{
        struct copies *copies = shelf->copies;
        struct inventory inventory = {0};

        while (!copies->stopping && !shelf->ready) {
                copies_unlock(copies);
                int error = load_shelf(shelf, &inventory);
                if (!error)
                        error = sweep_shelf(shelf, &inventory);
                if (!error) {
                        /* Both take memory for each file. */
                        free(take_pointer(&inventory.items));
                        recall_restore(shelf);
                }
                copies_lock(copies);
                shelf->ready = !error;
                if (error && !copies->stopping)
                        clock_condition_wait(&shelf->reclaim_wanted, &copies->mutex,
                                             clock_monotonic_ns() + REST_NS);
        }
        free(inventory.items);
        load_drop_claims(shelf);
        pthread_cond_broadcast(&copies->changed);
}

void *reclaim_run(void *argument)
{
        struct shelf *shelf = argument;
        struct copies *copies = shelf->copies;
        AUTO_LOCK(&copies->mutex);

        take_stock(shelf);
        while (!copies->stopping) {
                shelf->reclaiming = true;
                int64_t rest_ns = run_round(shelf);
                shelf->reclaiming = false;
                /* Waiting writers would answer every broadcast with another round. */
                if (rest_ns == 0)
                        pthread_cond_broadcast(&copies->changed);
                if (clock_monotonic_ns() >= copies->expiry_due_ns) {
                        copies->expiry_due_ns = clock_monotonic_ns() + treat_expire(copies);
                        continue;
                }
                if (rest_ns > 0)
                        clock_condition_wait(
                                &shelf->reclaim_wanted, &copies->mutex,
                                MIN(clock_monotonic_ns() + rest_ns, copies->expiry_due_ns));
        }
        return NULL;
}
