/* One fetch for each extent, shared by all who want it, in bounded memory. */
#include "internal.h"

#define LEAST_COST_BYTES (32 * KIB) /* Bounds the backlog of tiny files too. */
#define YIELDING_BYTES (2 * MIB)    /* What preloads may have in flight while a job has any. */
#define RETIRED_PATIENCE_NS (30 * SECOND_NS)

/* Speculation and preload leave room for readers. */
static const uint64_t flight_limit_bytes[] = {
        [FILL_FOR_READER] = 96 * MIB,
        [FILL_AHEAD] = 64 * MIB,
        [FILL_PRELOAD] = 48 * MIB,
};

static uint64_t hash_of(const struct copy *copy, uint32_t index)
{
        return hash_number(hash_number((uintptr_t)copy) + index);
}

static uint64_t cost_of(size_t length)
{
        return MAX(length, LEAST_COST_BYTES);
}

struct fill *fill_find(struct copy *copy, uint32_t index)
{
        for (struct table_entry *entry = table_find(&copies_of(copy)->fills, hash_of(copy, index));
             entry; entry = table_find_next(entry)) {
                struct fill *fill = CONTAINER_OF(entry, struct fill, entry);

                if (fill->copy == copy && fill->index == index)
                        return fill;
        }
        return NULL;
}

int fill_begin(struct copy *copy, uint32_t index, enum fill_purpose purpose,
               uint64_t wanted_since_ms, struct fill **begun)
{
        struct copies *copies = copies_of(copy);
        size_t length = extent_length(copy, index);

        if (copy->retired || copy->drifted)
                return -ESTALE;
        if (room_place(copy) < 0)
                return -ENOSPC;
        if (copies->flight_bytes + cost_of(length) > flight_limit_bytes[purpose])
                return -EAGAIN;
        if (purpose == FILL_PRELOAD && copies->flight_bytes > copies->preload_flight_bytes &&
            copies->preload_flight_bytes + cost_of(length) > YIELDING_BYTES)
                return -EAGAIN;
        if (!room_admits(copy, index, wanted_since_ms))
                return -ENOSPC;

        AUTO_FREE struct fill *fill = calloc(1, sizeof(*fill));
        AUTO_FREE struct sums *sums = sums_create(length);

        if (!fill || !sums)
                return -ENOMEM;
        fill->data = buffer_take(copies, length);
        if (!fill->data)
                return -ENOMEM;
        if (purpose != FILL_PRELOAD)
                memset(sums->fresh, 0xff, sizeof(sums->fresh));
        sums->index = index;
        fill->sums = take_pointer(&sums);
        fill->copy = copy_hold(copy);
        fill->group = copy->group;
        eviction_expect(fill->group, (int64_t)length);
        fill->index = index;
        fill->length = length;
        fill->references = 2; /* The caller's, and the table's. */
        clock_condition_init(&fill->advanced);
        table_insert(&copies->fills, &fill->entry, hash_of(copy, index));
        copies->flight_bytes += cost_of(length);
        fill->is_preload = purpose == FILL_PRELOAD;
        copies->preload_flight_bytes += fill->is_preload ? cost_of(length) : 0;
        copy_shelf(copy)->pending_bytes += extent_footprint(copy, index);
        *begun = take_pointer(&fill);
        return 0;
}

void fill_release(struct fill *fill)
{
        if (--fill->references > 0)
                return;
        buffer_return(copies_of(fill->copy), fill->data, fill->length);
        copy_release(fill->copy);
        pthread_cond_destroy(&fill->advanced);
        free(fill->sums);
        free(fill);
}

void fill_end(struct fill *fill, int error)
{
        struct copy *copy = fill->copy;
        struct copies *copies = copies_of(copy);

        if (fill->state == FILL_WRITING) {
                copy->extents[fill->index].fetched = false;
                copy->fetched_count--;
                copies->writing_count--;
                copies->congested = false;
        }
        fill->state = FILL_ENDED;
        fill->error = error;
        table_remove(&copies->fills, &fill->entry);
        eviction_expect(fill->group, -(int64_t)fill->length);
        copies->flight_bytes -= cost_of(fill->length);
        copies->preload_flight_bytes -= fill->is_preload ? cost_of(fill->length) : 0;
        copy_shelf(copy)->pending_bytes -= extent_footprint(copy, fill->index);
        pthread_cond_broadcast(&fill->advanced);
        pthread_cond_broadcast(&copies->changed);
        fill_release(fill);
}

/* E4. Also decides whether the readers may have the bytes. */
static int check_version(struct fill *fill, size_t count, const struct version *version)
{
        struct copy *copy = fill->copy;

        if (count != fill->length || !version_same_but_ctime(&copy->version, version))
                copy_retire(copy);
        if (copy->retired)
                return -ESTALE;
        fill->readable = true;
        /* A ctime that is behind the copy's was taken just before a carry-over. */
        if (version->ctime_ns > copy->version.ctime_ns)
                copy->drifted = true;
        return version->ctime_ns == copy->version.ctime_ns ? 0 : -ESTALE;
}

static int hand_to_writer(struct fill *fill)
{
        struct copy *copy = fill->copy;

        fill->write_task.run = write_run;
        int error = pool_submit(copies_of(copy)->writers, &fill->write_task);
        if (error)
                return error;
        fill->state = FILL_WRITING;
        copy->extents[fill->index].fetched = true;
        copy->fetched_count++;
        copies_of(copy)->writing_count++;
        pthread_cond_broadcast(&fill->advanced);
        return 0;
}

/* Waits. */
static ssize_t read_data(struct fill *fill, struct source_file *file)
{
        struct copies *copies = copies_of(fill->copy);

        fill->state = FILL_FETCHING;
        copies_unlock(copies);
        ssize_t count =
                source_file_read(file, fill->data, fill->length, fill->index * EXTENT_BYTES);
        copies_lock(copies);
        return count;
}

/* Waits. */
static int ask_version(struct copies *copies, struct source_file *file, struct version *version)
{
        struct stat status;

        copies_unlock(copies);
        int64_t started_ns = clock_monotonic_ns();
        int error = source_file_stat(file, &status);
        distance_note(&copies->check_distance, started_ns);
        copies_lock(copies);
        if (!error)
                *version = version_of(&status);
        return error;
}

/* Waits. count is what read_data() gave. */
static void conclude(struct fill *fill, struct source_file *file, ssize_t count)
{
        struct version version = {0};
        int error = count < 0 ? (int)count : ask_version(copies_of(fill->copy), file, &version);

        if (!error)
                error = check_version(fill, (size_t)count, &version);
        if (!error)
                error = hand_to_writer(fill);
        if (error)
                fill_end(fill, error);
}

/* Waits. */
static void fetch(struct fill *fill, struct source_file *file)
{
        conclude(fill, file, read_data(fill, file));
}

bool fill_read_unchecked(struct fill *fill, struct source_file *file)
{
        if (fill->state != FILL_WANTED || !file ||
            !distance_is_long(&copies_of(fill->copy)->check_distance))
                return false;

        ssize_t count = read_data(fill, file);
        if (count == (ssize_t)fill->length && !fill->copy->retired)
                return true;
        conclude(fill, file, count);
        return false;
}

void fill_check(struct fill *fill, struct source_file *file)
{
        conclude(fill, file, (ssize_t)fill->length);
}

static void run_fetch(struct task *task)
{
        struct fill *fill = CONTAINER_OF(task, struct fill, fetch_task);
        struct copies *copies = copies_of(fill->copy);
        AUTO_LOCK(&copies->mutex);

        if (fill->state == FILL_WANTED && (copies->stopping || fill->copy->retired))
                fill_end(fill, -ESTALE);
        else if (fill->state == FILL_WANTED)
                fetch(fill, fill->file);

        copies_unlock(copies);
        source_file_unref(fill->file);
        copies_lock(copies);
        LIST_REMOVE(fill, holding);
        if (fill->copy->retired)
                pthread_cond_broadcast(&copies->changed);
        fill_release(fill);
}

static bool holds_retired_file(struct copies *copies)
{
        for (struct fill *fill = LIST_FIRST(&copies->holding_fills); fill;
             fill = LIST_NEXT(fill, holding))
                if (fill->copy->retired)
                        return true;
        return false;
}

void copies_await_retired_fetches(struct copies *copies)
{
        int64_t deadline_ns = clock_monotonic_ns() + RETIRED_PATIENCE_NS;
        AUTO_LOCK(&copies->mutex);

        while (holds_retired_file(copies))
                if (!copies_wait(copies, deadline_ns))
                        return;
}

void fill_start(struct fill *fill, struct source_file *file)
{
        fill->fetch_task.run = run_fetch;
        fill->file = source_file_ref(file);
        int error = pool_submit(copies_of(fill->copy)->fetchers, &fill->fetch_task);
        if (error) {
                source_file_unref(file); /* Never the last. */
                fill_end(fill, error);
        } else {
                fill->references++;
                LIST_INSERT_HEAD(&copies_of(fill->copy)->holding_fills, fill, holding);
        }
}

void fill_await(struct fill *fill, struct source_file *file, enum fill_state state)
{
        /* The pool's queue may be long, or stuck behind another file. */
        if (fill->state == FILL_WANTED && file)
                fetch(fill, file);
        while (fill->state < state)
                pthread_cond_wait(&fill->advanced, &copies_of(fill->copy)->mutex);
}
