#include "adoption.h"
#include "base/log.h"
#include "base/pool.h"
#include "locks.h"
#include "operations.h"
#include "parking.h"
#include "release.h"

#define NOTIFIER_THREADS 16

static struct fuse_lowlevel_ops gather_operations(void)
{
        struct fuse_lowlevel_ops operations = {0};

        lookup_add_operations(&operations);
        attributes_add_operations(&operations);
        xattrs_add_operations(&operations);
        folders_add_operations(&operations);
        open_add_operations(&operations);
        read_add_operations(&operations);
        release_add_operations(&operations);
        create_add_operations(&operations);
        rename_add_operations(&operations);
        alter_add_operations(&operations);
        write_add_operations(&operations);
        locks_add_operations(&operations);
        return operations;
}

static int start(struct filesystem *filesystem, struct region *region, struct failure *failure)
{
        int r = tables_open(&filesystem->tables, region);

        filesystem->operations = gather_operations();
        filesystem->notifiers = pool_create("notify", NOTIFIER_THREADS);
        filesystem->closers = pool_create("parked", 1);
        if (r < 0 || !filesystem->notifiers || !filesystem->closers)
                return failure_set(failure, -ENOMEM,
                                   "out of memory for the node tables; free some");
        r = session_create(region, &filesystem->operations, filesystem, &filesystem->session,
                           failure);
        if (r < 0)
                return r;
        filesystem->passthrough_refusal =
                filesystem->cache->settings->no_passthrough
                        ? "--no-passthrough was given"
                        : session_passthrough_refusal(filesystem->session);
        r = adoption_run(filesystem);
        if (r < 0)
                return failure_set(failure, r, "cannot take over the open files: %s",
                                   error_text(r));

        AUTO_LOCK_TABLES(filesystem);
        parking_watch(filesystem);
        return 0;
}

static void destroy(struct filesystem *filesystem)
{
        if (filesystem->session)
                session_destroy(filesystem->session);
        tables_close(&filesystem->tables);
        pthread_cond_destroy(&filesystem->parked_changed);
        pthread_cond_destroy(&filesystem->lock_released);
        pthread_cond_destroy(&filesystem->hiding_ended);
        free(filesystem);
}

static void stop_threads(struct filesystem *filesystem)
{
        pthread_mutex_lock(&filesystem->tables.mutex);
        filesystem->ending = true;
        pthread_cond_broadcast(&filesystem->parked_changed);
        pthread_mutex_unlock(&filesystem->tables.mutex);
        if (filesystem->closers)
                pool_destroy(filesystem->closers);
        if (filesystem->notifiers)
                pool_destroy(filesystem->notifiers);
}

int filesystem_create(struct region *region, struct cache *cache, struct filesystem **filesystem,
                      struct failure *failure)
{
        struct filesystem *made = calloc(1, sizeof(*made));

        if (!made)
                return failure_set(failure, -ENOMEM,
                                   "out of memory for the node tables; free some");
        made->cache = cache;
        made->source = cache->source;
        made->metadata = cache->metadata;
        made->copies = cache->copies;
        made->changes = 1; /* An adopted handle's status is of change 0, so out of date. */
        clock_condition_init(&made->parked_changed);
        clock_condition_init(&made->lock_released);
        clock_condition_init(&made->hiding_ended);

        int r = start(made, region, failure);
        if (r < 0) {
                /* What has been adopted stays open, for the next worker to try. */
                stop_threads(made);
                destroy(made);
                return r;
        }
        *filesystem = made;
        return 0;
}

void filesystem_destroy(struct filesystem *filesystem)
{
        uint32_t index = 0;

        stop_threads(filesystem);
        for (struct handle *handle; (handle = handles_step(&filesystem->tables, &index));) {
                locks_release_handle(filesystem, handle);
                release_resources(filesystem, handle);
        }
        destroy(filesystem);
}

struct session *filesystem_session(struct filesystem *filesystem)
{
        return filesystem->session;
}

const char *filesystem_passthrough_refusal(struct filesystem *filesystem)
{
        return filesystem->passthrough_refusal;
}
