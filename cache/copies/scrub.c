/* Slow passes over every copy, on one thread.
 *
 * The scrub finds rot that no read would: in files that the kernel reads by passthrough, or that
 * nobody reads. The audit follows the loss of a catalog. It gives up the copies whose checksums
 * went with it, which could no longer be checked or found by path, and would not outlive the mount.
 */
#include "internal.h"

#define TICK_NS (250 * MILLISECOND_NS)
#define FIRST_PASS_NS (600 * SECOND_NS)
#define IDLE_BYTES_PER_SECOND (32 * MIB)
#define BUSY_BYTES_PER_SECOND (2 * MIB)
#define LEAST_COST_BYTES (64 * KIB) /* A small read costs the disk about as much. */
#define BUSY_NS (10 * SECOND_NS)    /* How long jobs count as active after their last sign. */
#define MAX_CHAIN 64                /* Longer ones arise only while memory is short. */

struct scrub {
        struct copies *copies;
        uint64_t audited_losses[SETTINGS_MAX_DISKS];
        uint64_t activity;
        int64_t busy_until_ns;
        struct copy *copy; /* The one being checked. */
};

/* Waits. The table only grows, which moves a copy to a later bucket or not at all. So a walk by
 * rising bucket may meet a copy twice, but misses none. */
static bool visit_bucket(struct scrub *scrub, size_t bucket,
                         void (*visit)(void *context, struct copy *copy), void *context)
{
        const struct table *table = &scrub->copies->by_inode;
        struct copy *held[MAX_CHAIN];
        size_t count = 0;

        if (scrub->copies->stopping || bucket >= MAX(table->bucket_count, 1))
                return false;
        for (struct table_entry *entry = table->buckets ? table->buckets[bucket]
                                                        : table->only_bucket;
             entry && count < MAX_CHAIN; entry = entry->next)
                held[count++] = copy_hold(CONTAINER_OF(entry, struct copy, entry));
        for (size_t i = 0; i < count; i++) {
                visit(context, held[i]);
                copy_release(held[i]);
        }
        /* Lets readers in, however many buckets have nothing to wait for. */
        copies_unlock(scrub->copies);
        copies_lock(scrub->copies);
        return true;
}

struct audit {
        struct shelf *shelf;
        bool is_complete;
};

static bool should_have_row(struct copy *copy, uint32_t index)
{
        if (copy->doomed || copy->extents[index].state != EXTENT_SYNCED)
                return false;

        struct sums *sums = sums_find(copies_of(copy), copy->id, index);

        return !sums || !sums->copy; /* Else its commit is under way. */
}

/* Waits. */
static void audit_copy(void *context, struct copy *copy)
{
        struct audit *audit = context;
        struct copies *copies = copies_of(copy);
        uint32_t sums[EXTENT_BLOCKS];

        for (uint32_t i = 0; i < copy_extent_count(copy) && !copies->stopping; i++) {
                if (copy_shelf(copy) != audit->shelf || !should_have_row(copy, i))
                        continue;

                struct store_file file = copy_file(copy);
                uint16_t generation = copy->extents[i].generation;
                size_t length = howmany(extent_length(copy, i), BLOCK_BYTES) * sizeof(*sums);

                copies_unlock(copies);
                int error = extents_load_sums(copies->catalog, file.disk, file.id, i, sums, length);
                copies_lock(copies);
                if (error && error != -ENOENT) {
                        audit->is_complete = false;
                        return;
                }
                if (error && copy->id == file.id && copy->extents[i].generation == generation)
                        copy_doom(copy);
        }
}

/* Waits. */
static void audit_shelf(struct scrub *scrub, struct shelf *shelf)
{
        struct copies *copies = scrub->copies;
        uint64_t losses = catalog_losses(copies->catalog, shelf->disk);
        uint64_t written_count = shelf->written_count;
        struct audit audit = {shelf, true};

        if (losses == scrub->audited_losses[shelf->disk] || !shelf->ready ||
            shelf_has_failed(shelf))
                return;
        /* What is being recorded may have gone to the lost catalog. */
        while (shelf->recorded_count < written_count)
                if (copies->stopping || !copies_wait(copies, clock_monotonic_ns() + PATIENCE_NS))
                        return;
        for (size_t bucket = 0; audit.is_complete; bucket++)
                if (!visit_bucket(scrub, bucket, audit_copy, &audit))
                        break;
        if (audit.is_complete)
                scrub->audited_losses[shelf->disk] = losses;
}

/* Waits, and audits meanwhile. Returns false once it is time to stop. */
static bool rest(struct scrub *scrub, int64_t until_ns)
{
        struct copies *copies = scrub->copies;

        while (!copies->stopping) {
                for (unsigned disk = 0; disk < copies->shelf_count; disk++)
                        audit_shelf(scrub, &copies->shelves[disk]);

                int64_t now_ns = clock_monotonic_ns();

                if (now_ns >= until_ns)
                        break;
                clock_condition_wait(&copies->stop_wanted, &copies->mutex,
                                     MIN(until_ns, now_ns + TICK_NS));
        }
        return !copies->stopping;
}

/* Reads by passthrough are not seen, so a loan stands for them. */
static bool jobs_are_active(struct scrub *scrub, int64_t now_ns)
{
        struct counters *counters = scrub->copies->counters;
        uint64_t activity = counter_value(counters, COUNTER_HIT_BYTES) +
                            counter_value(counters, COUNTER_SOURCE_READ_BYTES) +
                            counter_value(counters, COUNTER_PASSTHROUGH_OPENS);

        if (activity != scrub->activity || scrub->copy->loans > 0)
                scrub->busy_until_ns = now_ns + BUSY_NS;
        scrub->activity = activity;
        return now_ns < scrub->busy_until_ns;
}

static bool pace(void *context, uint64_t bytes)
{
        struct scrub *scrub = context;
        AUTO_LOCK(&scrub->copies->mutex);
        int64_t now_ns = clock_monotonic_ns();
        uint64_t rate =
                jobs_are_active(scrub, now_ns) ? BUSY_BYTES_PER_SECOND : IDLE_BYTES_PER_SECOND;

        counter_add(scrub->copies->counters, COUNTER_SCRUBBED_BYTES, bytes);
        return rest(scrub, now_ns + (int64_t)(MAX(bytes, LEAST_COST_BYTES) * SECOND_NS / rate));
}

/* Waits. */
static void scrub_copy(void *context, struct copy *copy)
{
        struct scrub *scrub = context;
        uint32_t seal;

        scrub->copy = copy;
        /* Damage has been reported, and after any other error the next pass tries again. */
        (void)seal_verify(copy, pace, scrub, &seal);
}

/* Waits. Begins anywhere, so that passes which restarts cut short do not all miss the same end. */
static void scrub_all(struct scrub *scrub)
{
        size_t count = MAX(scrub->copies->by_inode.bucket_count, 1);
        size_t first = hash_number((uint64_t)clock_wall_ns()) % count;

        for (size_t bucket = first; visit_bucket(scrub, bucket, scrub_copy, scrub);)
                bucket++;
        for (size_t bucket = 0; bucket < first && visit_bucket(scrub, bucket, scrub_copy, scrub);)
                bucket++;
}

static int64_t from_now(int64_t duration_ns)
{
        int64_t now_ns = clock_monotonic_ns();

        return now_ns + MIN(duration_ns, INT64_MAX - now_ns);
}

void *scrub_run(void *argument)
{
        struct scrub scrub = {.copies = argument};
        AUTO_LOCK(&scrub.copies->mutex);
        int64_t interval_ns = scrub.copies->scrub_interval_ns;
        int64_t due_ns = interval_ns ? from_now(MIN(interval_ns, FIRST_PASS_NS)) : INT64_MAX;

        while (rest(&scrub, due_ns)) {
                due_ns = from_now(interval_ns);
                scrub_all(&scrub);
        }
        return NULL;
}
