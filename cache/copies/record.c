/* Syncs what was written, in batches, and then records it (E1).
 *
 * A commit that fails is not repeated. Its extents are served while their checksums stay in
 * memory, and dropped when they are next missed, or at the next start. */
#include "internal.h"

#define GATHER_NS (500 * MILLISECOND_NS)
#define SYNC_EXTENTS 4096
#define COMMIT_EXTENTS 256 /* Bounds one hold of the mutex. */

void record_queue(struct copy *copy, struct sums *sums)
{
        struct shelf *shelf = copy_shelf(copy);
        uint64_t backlog = ++shelf->written_count - shelf->recorded_count;

        sums->copy = copy_hold(copy);
        sums->id = copy->id;
        sums->generation = copy->extents[sums->index].generation;
        sums_insert(copies_of(copy), sums);
        TAILQ_INSERT_TAIL(&shelf->unrecorded, sums, link);
        if (backlog == 1 || backlog == SYNC_EXTENTS)
                pthread_cond_signal(&shelf->record_wanted);
}

void record_save(struct extents_batch *batch, struct copy *copy)
{
        size_t bytes = howmany(copy_extent_count(copy), 8);
        AUTO_FREE uint8_t *present = calloc(1, MAX(bytes, 1));

        if (!present) {
                extents_fail(batch, -ENOMEM);
                return;
        }
        for (uint32_t i = 0; i < copy_extent_count(copy); i++)
                if (copy->extents[i].state == EXTENT_SYNCED)
                        present[i / 8] |= (uint8_t)(1U << i % 8);

        struct eviction_account account = eviction_account(copy->group);
        const struct sums *sums = sums_find(copies_of(copy), copy->id, 0);
        struct extents_row row = {
                .id = copy->id,
                .version = copy->version,
                .seal = copy->seal,
                .present = present,
                .present_bytes = bytes,
                .path = name_of(copy),
                .treatment = account.treatment,
                .user = account.user,
        };

        if (sums && extents_row_holds_sums(0, sums->count * sizeof(uint32_t))) {
                row.sums = sums->values;
                row.sums_bytes = sums->count * sizeof(uint32_t);
        }
        extents_save(batch, &row);
}

void record_update(struct copy *copy)
{
        if (copy->stored_count == 0)
                return;

        struct extents_batch *batch = extents_begin(copies_of(copy)->catalog, copy->disk);

        record_save(batch, copy);
        extents_submit(batch, CATALOG_COMMITTED);
        extents_detach(batch);
}

static bool is_current(const struct sums *sums)
{
        const struct copy *copy = sums->copy;

        return copy->id == sums->id && extent_is_stored(copy, sums->index) &&
               copy->extents[sums->index].generation == sums->generation;
}

/* Waits. */
static void commit(struct shelf *shelf, struct sums **group, size_t count, enum catalog_level level)
{
        struct extents_batch *batch = extents_begin(shelf->copies->catalog, shelf->disk);

        for (size_t i = 0; i < count; i++) {
                const struct sums *sums = group[i];

                if (!is_current(sums))
                        continue;
                extent_set_state(sums->copy, sums->index, EXTENT_SYNCED);
                sums->copy->unsaved = true;
                extents_save_sums(batch, sums->id, sums->index, sums->values,
                                  sums->count * sizeof(uint32_t));
        }
        for (size_t i = 0; i < count; i++) {
                if (group[i]->copy->unsaved)
                        record_save(batch, group[i]->copy);
                group[i]->copy->unsaved = false;
        }
        extents_submit(batch, level);
        copies_unlock(shelf->copies);
        (void)extents_finish(batch);
        copies_lock(shelf->copies);
}

/* Waits. */
static void record_batch(struct shelf *shelf)
{
        struct copies *copies = shelf->copies;
        struct sums *taken[SYNC_EXTENTS];
        uint64_t ids[SYNC_EXTENTS];
        size_t id_count = 0;
        size_t count = 0;

        for (struct sums *sums; count < SYNC_EXTENTS && (sums = TAILQ_FIRST(&shelf->unrecorded));) {
                TAILQ_REMOVE(&shelf->unrecorded, sums, link);
                taken[count++] = sums;
                if (is_current(sums) && !sums->copy->unsaved) {
                        sums->copy->unsaved = true;
                        ids[id_count++] = sums->id;
                }
        }
        for (size_t i = 0; i < count; i++)
                taken[i]->copy->unsaved = false;
        copies_unlock(copies);
        int error = id_count ? store_sync(copies->store, shelf->disk, ids, id_count) : 0;
        copies_lock(copies);

        for (size_t i = 0; i < count && !error; i += COMMIT_EXTENTS)
                commit(shelf, taken + i, MIN(COMMIT_EXTENTS, count - i),
                       i + COMMIT_EXTENTS < count ? CATALOG_COMMITTED : CATALOG_DURABLE);
        for (size_t i = 0; i < count; i++) {
                if (error && is_current(taken[i]))
                        copy_doom(taken[i]->copy);
                sums_unpin(copies, taken[i]);
        }
        shelf->recorded_count += count;
        pthread_cond_broadcast(&copies->changed);
}

static bool is_urgent(const struct shelf *shelf)
{
        return shelf->copies->stopping || shelf->copies->flushing_count > 0 ||
               shelf->written_count - shelf->recorded_count >= SYNC_EXTENTS;
}

void *record_run(void *argument)
{
        struct shelf *shelf = argument;
        struct copies *copies = shelf->copies;
        AUTO_LOCK(&copies->mutex);

        while (!copies->stopping) {
                if (clock_monotonic_ns() >= shelf->save_due_ns) {
                        recall_save(shelf);
                        continue;
                }
                if (TAILQ_EMPTY(&shelf->unrecorded)) {
                        clock_condition_wait(&shelf->record_wanted, &copies->mutex,
                                             shelf->save_due_ns);
                        continue;
                }

                int64_t deadline_ns = clock_monotonic_ns() + GATHER_NS;

                while (!is_urgent(shelf))
                        if (!clock_condition_wait(&shelf->record_wanted, &copies->mutex,
                                                  deadline_ns))
                                break;
                record_batch(shelf);
        }
        return NULL;
}
