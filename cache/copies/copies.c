/* Start, flush and stop. */
#include "internal.h"

#define FETCH_THREADS 64
#define WRITE_THREADS_A_DISK 4
#define VERIFY_THREADS 2
#define DRAFT_THREADS 8

static void init_shelf(struct copies *copies, unsigned disk)
{
        struct shelf *shelf = &copies->shelves[disk];

        shelf->copies = copies;
        shelf->disk = disk;
        shelf->save_due_ns = clock_monotonic_ns() + PATIENCE_NS;
        TAILQ_INIT(&shelf->unrecorded);
        clock_condition_init(&shelf->reclaim_wanted);
        clock_condition_init(&shelf->record_wanted);
        extents_define(copies->catalog, disk);
}

int copies_create(const struct settings *settings, struct store *store, struct catalog *catalog,
                  struct counters *counters, struct copies **created)
{
        struct copies *copies = calloc(1, sizeof(*copies));

        if (!copies)
                return -ENOMEM;
        copies->store = store;
        copies->started_ms = order_now_ms() - 1;
        copies->catalog = catalog;
        copies->counters = counters;
        copies->scrub_interval_ns = settings->scrub_interval_ns;
        copies->shelf_count = store_disk_count(store);
        copies->loading_count = copies->shelf_count;
        pthread_mutex_init(&copies->mutex, NULL);
        clock_condition_init(&copies->changed);
        clock_condition_init(&copies->stop_wanted);
        TAILQ_INIT(&copies->idle_sums);
        for (unsigned disk = 0; disk < copies->shelf_count; disk++)
                init_shelf(copies, disk);
        copies->fetchers = pool_create("fetch", FETCH_THREADS);
        copies->writers = pool_create("cache-write", WRITE_THREADS_A_DISK * copies->shelf_count);
        copies->verifiers = pool_create("verify", VERIFY_THREADS);
        copies->drafters = pool_create("draft", DRAFT_THREADS);
        copies->order = eviction_create(copies->shelf_count, copies);
        if (!copies->order || !copies->fetchers || !copies->writers || !copies->verifiers ||
            !copies->drafters) {
                copies_destroy(copies);
                return -ENOMEM;
        }
        *created = copies;
        return 0;
}

static int start_thread(struct shelf *shelf, const char *name, void *(*run)(void *))
{
        int error = thread_start(&shelf->threads[shelf->thread_count], name, run, shelf);

        if (!error)
                shelf->thread_count++;
        return error;
}

int copies_start(struct copies *copies)
{
        AUTO_LOCK(&copies->mutex);
        int error = 0;

        for (unsigned disk = 0; disk < copies->shelf_count && !error; disk++) {
                error = start_thread(&copies->shelves[disk], "record", record_run);
                if (!error)
                        error = start_thread(&copies->shelves[disk], "reclaim", reclaim_run);
        }
        if (!error)
                error = thread_start(&copies->scrubber, "scrub", scrub_run, copies);
        copies->has_scrubber = !error;
        return error;
}

static void flush_shelf(struct shelf *shelf, bool saves_order, int64_t deadline_ns)
{
        uint64_t written_count = shelf->written_count;

        pthread_cond_signal(&shelf->record_wanted);
        if (saves_order)
                recall_save(shelf);
        while (shelf->recorded_count < written_count ||
               (shelf->ready && (shelf->doomed || shelf->victim_count || shelf->reclaiming)))
                if (!copies_wait(shelf->copies, deadline_ns))
                        break;
}

static void flush(struct copies *copies, bool saves_order)
{
        int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;

        copies_lock(copies);
        while (copies->writing_count > 0)
                if (!copies_wait(copies, deadline_ns))
                        break;
        deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
        copies->flushing_count++;
        for (unsigned disk = 0; disk < copies->shelf_count; disk++)
                flush_shelf(&copies->shelves[disk], saves_order, deadline_ns);
        copies->flushing_count--;
        copies_unlock(copies);
        for (unsigned disk = 0; disk < copies->shelf_count; disk++)
                (void)catalog_wait(copies->catalog, disk, CATALOG_DURABLE, deadline_ns);
}

void copies_sync(struct copies *copies)
{
        flush(copies, false);
}

void copies_flush(struct copies *copies)
{
        flush(copies, true);
}

static void release_doomed(struct copy *copy)
{
        for (struct copy *next; copy; copy = next) {
                next = copy->extents[0].next_doomed;
                copy->id = 0; /* The file is left to the next start. */
                copy_release(copy);
        }
}

static void stop_threads(struct copies *copies)
{
        copies_lock(copies);
        copies->stopping = true;
        pthread_cond_signal(&copies->stop_wanted);
        pthread_cond_broadcast(&copies->changed);
        for (unsigned disk = 0; disk < copies->shelf_count; disk++) {
                pthread_cond_signal(&copies->shelves[disk].record_wanted);
                pthread_cond_signal(&copies->shelves[disk].reclaim_wanted);
        }
        copies_unlock(copies);
        if (copies->has_scrubber)
                pthread_join(copies->scrubber, NULL);
        pool_destroy(copies->fetchers);
        pool_destroy(copies->writers);
        pool_destroy(copies->verifiers);
        pool_destroy(copies->drafters);
        for (unsigned disk = 0; disk < copies->shelf_count; disk++)
                for (unsigned i = 0; i < copies->shelves[disk].thread_count; i++)
                        pthread_join(copies->shelves[disk].threads[i], NULL);
}

static void clear_shelf(struct shelf *shelf)
{
        struct sums *sums;

        while ((sums = TAILQ_FIRST(&shelf->unrecorded))) {
                TAILQ_REMOVE(&shelf->unrecorded, sums, link);
                sums_unpin(shelf->copies, sums);
        }
        while (shelf->victim_count > 0)
                copy_release(shelf->victims[--shelf->victim_count].copy);
        load_drop_claims(shelf);
        release_doomed(shelf->doomed);
        release_doomed(shelf->stuck);
        pthread_cond_destroy(&shelf->reclaim_wanted);
        pthread_cond_destroy(&shelf->record_wanted);
}

void copies_destroy(struct copies *copies)
{
        struct table_entry *next;

        if (!copies)
                return;
        stop_threads(copies);
        for (unsigned disk = 0; disk < copies->shelf_count; disk++)
                clear_shelf(&copies->shelves[disk]);
        for (struct table_entry *entry = table_step(&copies->by_inode, NULL); entry; entry = next) {
                struct copy *copy = CONTAINER_OF(entry, struct copy, entry);

                next = table_step(&copies->by_inode, entry);
                name_clear(copy);
                free(copy);
        }
        sums_trim(copies, 0);
        while (copies->spare_count > 0)
                free(copies->spare_buffers[--copies->spare_count]);
        free(copies->tallies);
        eviction_destroy(copies->order);
        table_clear(&copies->by_inode);
        table_clear(&copies->names_by_copy);
        table_clear(&copies->fills);
        table_clear(&copies->sums);
        pthread_cond_destroy(&copies->changed);
        pthread_cond_destroy(&copies->stop_wanted);
        pthread_mutex_destroy(&copies->mutex);
        free(copies);
}

void copies_usage(struct copies *copies, struct copies_usage *usage)
{
        AUTO_LOCK(&copies->mutex);

        *usage = (struct copies_usage){.cached_bytes = copies->cached_bytes,
                                       .cached_files = copies->cached_files,
                                       .pinned_bytes = eviction_pinned_bytes(copies->order)};
}
