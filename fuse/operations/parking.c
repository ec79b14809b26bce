#include "parking.h"

#include <string.h>

#include "base/pool.h"
#include "base/table.h"
#include "release.h"

/* A caller that comes later than this opens in the ordinary way. */
#define PARKED_PATIENCE_NS (5 * SECOND_NS)

struct watch {
        struct task task;
        struct filesystem *filesystem;
};

static uint64_t name_hash(const char *name)
{
        return hash_bytes(name, strlen(name), 0);
}

void parking_note(struct handle *handle, uint32_t from_node, uint32_t parent, const char *name)
{
        handle->record->parked_from = from_node;
        handle->record->parked_parent = parent;
        handle->record->parked_name_hash = name_hash(name);
}

/* Releases the mutex for a while. */
static void drop(struct filesystem *filesystem, struct handle *handle)
{
        /* No request has this number, so nobody finds the handle from here on. */
        handle_unpark(handle, 0);
        pthread_mutex_unlock(&filesystem->tables.mutex);
        release_handle(filesystem, handle);
        pthread_mutex_lock(&filesystem->tables.mutex);
}

static void run_watch(struct task *task)
{
        struct filesystem *filesystem = CONTAINER_OF(task, struct watch, task)->filesystem;
        struct tables *tables = &filesystem->tables;

        free(task);
        AUTO_LOCK_TABLES(filesystem);
        while (!LIST_EMPTY(&tables->parked) && !filesystem->ending) {
                struct handle *oldest = LIST_FIRST(&tables->parked);

                while (LIST_NEXT(oldest, parked))
                        oldest = LIST_NEXT(oldest, parked);

                int64_t deadline_ns = oldest->parked_ns + PARKED_PATIENCE_NS;
                if (clock_monotonic_ns() >= deadline_ns)
                        drop(filesystem, oldest);
                else
                        clock_condition_wait(&filesystem->parked_changed, &tables->mutex,
                                             deadline_ns);
        }
        filesystem->watching_parked = false;
}

void parking_watch(struct filesystem *filesystem)
{
        if (filesystem->watching_parked || LIST_EMPTY(&filesystem->tables.parked))
                return;

        /* If this fails, the next handle to be parked tries again. */
        struct watch *watch = malloc(sizeof(*watch));
        if (!watch)
                return;
        *watch = (struct watch){.task.run = run_watch, .filesystem = filesystem};
        filesystem->watching_parked = pool_submit(filesystem->closers, &watch->task) == 0;
        if (!filesystem->watching_parked)
                free(watch);
}

/* Callers in another pid namespace all have a tid of 0. */
static bool is_callers(const struct handle *handle, const struct caller *caller)
{
        const struct handle_record *record = handle->record;

        return record->tid == caller->tid && record->uid == caller->uid &&
               record->gid == caller->gid;
}

struct handle *parking_find_name(struct call *call, const char *name)
{
        struct handle *handle = NULL;

        LIST_FOREACH (handle, &call->tables->parked, parked)
                if (is_callers(handle, &call->caller) &&
                    handle->record->parked_parent == file_index(call->tables, call->file) &&
                    handle->record->parked_name_hash == name_hash(name))
                        break;
        return handle;
}

struct handle *parking_find_node(struct call *call, int open_flags)
{
        struct handle *handle = NULL;

        LIST_FOREACH (handle, &call->tables->parked, parked)
                if (is_callers(handle, &call->caller) && handle->node == call->node &&
                    handle->record->open_flags == open_flags)
                        break;
        return handle;
}

bool parking_abandon(struct call *call)
{
        AUTO_LOCK_TABLES(call->filesystem);
        struct handle *handle = NULL;

        LIST_FOREACH (handle, &call->tables->parked, parked) {
                bool from_here =
                        handle->record->parked_from == node_index(call->tables, call->node);

                if (is_callers(handle, &call->caller) &&
                    (call->caller.tid || (from_here && !handle->node->lookups))) {
                        drop(call->filesystem, handle);
                        return from_here;
                }
        }
        return false;
}
