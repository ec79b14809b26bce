/* Starting and stopping the catalog. */
#include <assert.h>
#include <errno.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "volume.h"

#define OPEN_TIMEOUT_NS (20 * SECOND_NS)
#define CLOSE_TIMEOUT_NS (60 * SECOND_NS)

static void destroy_locks(struct volume *volume)
{
        pthread_cond_destroy(&volume->reader_returned);
        pthread_cond_destroy(&volume->progressed);
        pthread_cond_destroy(&volume->work_came);
        pthread_mutex_destroy(&volume->mutex);
}

static int add_volume(struct catalog *catalog, struct store *store, struct counters *counters)
{
        struct volume *volume = &catalog->volumes[catalog->volume_count];

        volume->store = store;
        volume->counters = counters;
        volume->disk = catalog->volume_count;
        volume->discarded = counters->discarded_catalogs & volume_bit(volume);
        pthread_mutex_init(&volume->mutex, NULL);
        clock_condition_init(&volume->work_came);
        clock_condition_init(&volume->progressed);
        clock_condition_init(&volume->reader_returned);
        int result = thread_start(&volume->writer, "catalog", writer_run, volume);
        if (result < 0)
                destroy_locks(volume);
        else
                catalog->volume_count++;
        return result;
}

static void settle(struct catalog *catalog, unsigned disk)
{
        catalog_wait(catalog, disk, CATALOG_COMMITTED, clock_monotonic_ns() + OPEN_TIMEOUT_NS);
}

static int refuse_newer(struct volume *volume, struct failure *failure)
{
        struct disk_usage usage;

        store_disk_usage(volume->store, volume->disk, &usage);
        AUTO_LOCK(&volume->mutex);
        if (volume->open_error != -EPROTONOSUPPORT)
                return 0;
        return failure_set(failure, -EPROTONOSUPPORT,
                           "the catalog %s/" STORE_CATALOG_NAME " has a newer format than this "
                           "emberfs reads; upgrade emberfs, or give --cache another folder",
                           usage.path);
}

int catalog_open(struct store *store, struct counters *counters, struct catalog **opened,
                 struct failure *failure)
{
        struct catalog *catalog = calloc(1, sizeof(*catalog));
        int result = catalog ? 0 : -ENOMEM;

        while (result == 0 && catalog->volume_count < store_disk_count(store))
                result = add_volume(catalog, store, counters);
        if (result < 0)
                failure_set(failure, result,
                            "cannot start the catalog: %s; check the limits on memory and threads",
                            error_text(result));
        for (unsigned i = 0; result == 0 && i < catalog->volume_count; i++) {
                settle(catalog, i);
                result = refuse_newer(&catalog->volumes[i], failure);
        }
        if (result < 0) {
                catalog_close(catalog);
                return result;
        }
        *opened = catalog;
        return 0;
}

/* Returns false if a thread is stuck on the disk. */
static bool stop_writer(struct volume *volume)
{
        bool failed = store_disk_state(volume->store, volume->disk) == DISK_FAILED;
        int64_t deadline_ns = clock_monotonic_ns() + (failed ? OPEN_TIMEOUT_NS : CLOSE_TIMEOUT_NS);
        AUTO_LOCK(&volume->mutex);

        volume->closing = true;
        pthread_cond_signal(&volume->work_came);
        while (!volume->ended || volume->rounds_ended < volume->rounds_begun)
                if (!clock_condition_wait(&volume->progressed, &volume->mutex, deadline_ns))
                        return false;
        return volume->queries == 0;
}

void catalog_close(struct catalog *catalog)
{
        bool stopped = true;

        if (!catalog)
                return;
        for (unsigned i = 0; i < catalog->volume_count; i++) {
                struct volume *volume = &catalog->volumes[i];

                if (stop_writer(volume)) {
                        pthread_join(volume->writer, NULL);
                } else {
                        pthread_detach(volume->writer);
                        store_keep_for_ever(volume->store);
                        stopped = false;
                }
        }
        if (!stopped)
                return;
        for (unsigned i = 0; i < catalog->volume_count; i++)
                destroy_locks(&catalog->volumes[i]);
        free(catalog);
}

void catalog_define(struct catalog *catalog, unsigned disk, const char *schema)
{
        struct volume *volume = &catalog->volumes[disk];
        unsigned position = 0;

        pthread_mutex_lock(&volume->mutex);
        while (position < volume->schema_count && volume->schemas[position] != schema)
                position++;
        assert(position < VOLUME_SCHEMAS);
        volume->schemas[position] = schema;
        volume->schema_count = MAX(volume->schema_count, position + 1);
        pthread_mutex_unlock(&volume->mutex);
        settle(catalog, disk);
}

uint64_t catalog_losses(struct catalog *catalog, unsigned disk)
{
        return catalog->volumes[disk].losses;
}

void catalog_discard(struct catalog *catalog, unsigned disk)
{
        struct volume *volume = &catalog->volumes[disk];
        AUTO_LOCK(&volume->mutex);

        volume->discarded = true;
        volume->counters->discarded_catalogs |= volume_bit(volume);
        volume->hurried = true;
        pthread_cond_signal(&volume->work_came);
}
