/* Saves what the eviction order has learnt, now and then and at a flush, and restores it at a
 * start.
 *
 * It is only advice: parts may be lost or be of different saves, and no byte depends on them. */
#include "internal.h"

#define PART_BYTES (48 * KIB) /* Bounds one hold of the mutex. */
#define PART_RUNS (PART_BYTES / sizeof(struct run))
#define PARTS_A_WAIT 32
#define LEAST_PERIOD_NS (30 * SECOND_NS)
#define PERIOD_A_RUN_NS (MILLISECOND_NS / 2) /* Holds the writing to about 50 KB/s. */

enum {
        KIND_ORDER,
        KIND_HISTORY
};

/* Extents of one file that were last read at the same time. */
struct run {
        uint64_t inode;
        uint64_t read_ms;
        uint32_t first;
        uint32_t count;
};

struct saving {
        struct shelf *shelf;
        unsigned kind;
        unsigned part;
        int error;
        uint64_t saved_bytes;
        size_t count;
        struct run runs[PART_RUNS];
};

/* Waits. Also removes what followed this part in an earlier save, if it is the last. */
static void save_part(struct saving *saving, size_t length, bool is_last)
{
        struct copies *copies = saving->shelf->copies;
        struct extents_batch *batch = extents_begin(copies->catalog, saving->shelf->disk);

        if (length > 0)
                extents_save_advice(batch, saving->kind, saving->part++, saving->runs, length);
        if (is_last)
                extents_remove_advice(batch, saving->kind, saving->part);
        extents_submit(batch, CATALOG_COMMITTED);
        saving->saved_bytes += length;
        saving->count = 0;
        copies_unlock(copies);
        if (!is_last && saving->part % PARTS_A_WAIT == 0)
                saving->error = extents_finish(batch);
        else
                extents_detach(batch);
        copies_lock(copies);
        if (copies->stopping)
                saving->error = -ECANCELED;
}

/* Waits. */
static void save_copy(struct saving *saving, const struct copy *copy)
{
        for (uint32_t i = 0; i < copy_extent_count(copy) && copy->stored_count && !saving->error;
             i++) {
                if (!extent_is_stored(copy, i))
                        continue;

                struct run run = {copy->version.inode, copy->extents[i].item.read_ms, i, 1};
                struct run *last = &saving->runs[MAX(saving->count, 1) - 1];

                if (saving->count > 0 && last->inode == run.inode && last->read_ms == run.read_ms &&
                    last->first + last->count == i)
                        last->count++;
                else
                        saving->runs[saving->count++] = run;
                if (saving->count == PART_RUNS)
                        save_part(saving, sizeof(saving->runs), false);
        }
}

/* Waits. */
static void save_order(struct saving *saving)
{
        struct table *index = &saving->shelf->copies->by_inode;

        for (struct table_entry *entry = table_step(index, NULL); entry && !saving->error;) {
                struct copy *copy = CONTAINER_OF(entry, struct copy, entry);

                /* It is our place in the index, and must outlast the waits. */
                copy_hold(copy);
                if (copy->disk == saving->shelf->disk)
                        save_copy(saving, copy);
                if (copy->retired)
                        saving->error = -ESTALE;
                else
                        entry = table_step(index, entry);
                copy_release(copy);
        }
        if (!saving->error)
                save_part(saving, saving->count * sizeof(struct run), true);
}

/* Waits. */
static void save_history(struct saving *saving)
{
        saving->kind = KIND_HISTORY;
        saving->part = 0;
        for (size_t position = 0, length = 1; length > 0 && !saving->error;) {
                length = eviction_export_history(saving->shelf->copies->order, &position,
                                                 saving->runs, sizeof(saving->runs));
                save_part(saving, length, length == 0);
        }
}

void recall_save(struct shelf *shelf)
{
        int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;

        while (shelf->saving)
                if (!copies_wait(shelf->copies, deadline_ns))
                        return;
        shelf->save_due_ns = clock_monotonic_ns() + LEAST_PERIOD_NS;

        uint64_t changes = eviction_changes(shelf->copies->order);

        if (!shelf->recalled || changes == shelf->saved_changes || shelf_has_failed(shelf))
                return;

        AUTO_FREE struct saving *saving = calloc(1, sizeof(*saving));

        if (!saving)
                return;
        saving->shelf = shelf;
        shelf->saving = true;
        save_order(saving);
        if (shelf->disk == CATALOG_NAMES_DISK)
                save_history(saving);
        if (!saving->error)
                shelf->saved_changes = changes;
        shelf->save_due_ns += (int64_t)(saving->saved_bytes / sizeof(struct run)) * PERIOD_A_RUN_NS;
        shelf->saving = false;
        pthread_cond_broadcast(&shelf->copies->changed);
}

struct runs {
        struct run *at;
        size_t count;
};

static int take_runs(void *context, const void *data, size_t length)
{
        struct runs *runs = context;
        size_t count = length / sizeof(struct run);
        struct run *at = reallocarray(runs->at, runs->count + count + 1, sizeof(*at));

        if (!at)
                return -ENOMEM;
        memcpy(at + runs->count, data, count * sizeof(*at));
        *runs = (struct runs){at, runs->count + count};
        return 0;
}

static int take_history(void *context, const void *data, size_t length)
{
        struct copies *copies = context;
        AUTO_LOCK(&copies->mutex);

        eviction_import_history(copies->order, data, length);
        return copies->stopping ? -ECANCELED : 0;
}

static int compare_newest_first(const void *one, const void *other)
{
        uint64_t one_ms = ((const struct run *)one)->read_ms;
        uint64_t other_ms = ((const struct run *)other)->read_ms;

        return (one_ms < other_ms) - (one_ms > other_ms);
}

static void restore_run(struct shelf *shelf, const struct run *run)
{
        struct copies *copies = shelf->copies;
        AUTO_LOCK(&copies->mutex);
        struct copy *copy = index_find(copies, run->inode);

        if (!copy || copy->disk != shelf->disk)
                return;
        for (uint32_t i = run->first; i < copy_extent_count(copy) && i - run->first < run->count;
             i++)
                if (extent_is_stored(copy, i) &&
                    copy->extents[i].item.read_ms == copies->started_ms)
                        eviction_backdate(copies->order, &copy->extents[i].item, run->read_ms);
}

void recall_restore(struct shelf *shelf)
{
        struct copies *copies = shelf->copies;
        struct runs runs = {0};

        (void)extents_load_advice(copies->catalog, shelf->disk, KIND_ORDER, take_runs, &runs);
        if (runs.count > 0)
                qsort(runs.at, runs.count, sizeof(*runs.at), compare_newest_first);
        for (size_t i = 0; i < runs.count; i++)
                restore_run(shelf, &runs.at[i]);
        free(runs.at);
        if (shelf->disk == CATALOG_NAMES_DISK)
                (void)extents_load_advice(copies->catalog, shelf->disk, KIND_HISTORY, take_history,
                                          copies);
        AUTO_LOCK(&copies->mutex);
        shelf->recalled = true;
}
