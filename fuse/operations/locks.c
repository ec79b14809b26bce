/* An flock lies on the handle's own source descriptor. fcntl locks belong to a process, not to a
 * descriptor, so each owner gets a source descriptor of its own for the file, with OFD locks.
 *
 * Nobody waits inside the source, where neither a signal nor a restart could reach them. A waiter
 * asks again when a lock is released here, and after growing pauses for those held elsewhere. */
#include "locks.h"

#include <sys/file.h>

#include "base/descriptors.h"
#include "cache/source_change.h"
#include "notify.h"
#include "operations.h"
#include "origin.h"

#define FIRST_PAUSE_NS MILLISECOND_NS
#define LONGEST_PAUSE_NS (100 * MILLISECOND_NS)
/* Another of the owner's threads closed the file, which ended the holder that a call was using. */
#define OWNER_CLOSED (-ECANCELED)

/* In the list of the handle through which its owner last locked. */
struct lock_holder {
        struct lock_holder *next;
        struct lock_record *record;
        struct source_file *file;
};

struct lock_attempt {
        struct source_file *file;
        int flock_operation; /* 0 for an fcntl lock */
        struct flock range;
};

static void wake_waiters(struct filesystem *filesystem)
{
        AUTO_LOCK_TABLES(filesystem);
        pthread_cond_broadcast(&filesystem->lock_released);
}

/* Takes it out of its list. Needs the mutex. */
static struct lock_holder *take_holder(struct call *call, uint64_t owner)
{
        for (struct handle *each = NULL;
             (each = file_step_handle(call->tables, call->file, each));) {
                for (struct lock_holder **place = &each->lock_holders; *place;
                     place = &(*place)->next) {
                        struct lock_holder *holder = *place;

                        if (holder->record->owner == owner) {
                                *place = holder->next;
                                holder->next = NULL;
                                return holder;
                        }
                }
        }
        return NULL;
}

/* Needs the mutex. */
static void give_holder(struct tables *tables, struct handle *handle, struct lock_holder *holder)
{
        holder->record->handle_id = handle_id(tables, handle);
        holder->next = handle->lock_holders;
        handle->lock_holders = holder;
}

/* A close would not do: the description may have other descriptors. */
static void unlock_all(struct source_file *file)
{
        (void)source_file_lock(file, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

static void end_holders(struct filesystem *filesystem, struct lock_holder *holder)
{
        for (struct lock_holder *next = NULL; holder; holder = next) {
                next = holder->next;
                unlock_all(holder->file);
                pthread_mutex_lock(&filesystem->tables.mutex);
                slab_give(&filesystem->tables.locks, holder->record);
                pthread_mutex_unlock(&filesystem->tables.mutex);
                source_file_unref(holder->file);
                free(holder);
                wake_waiters(filesystem);
        }
}

void locks_release_owner(struct call *call, uint64_t owner)
{
        pthread_mutex_lock(&call->tables->mutex);
        struct lock_holder *holder = take_holder(call, owner);
        pthread_mutex_unlock(&call->tables->mutex);
        end_holders(call->filesystem, holder);
}

void locks_release_handle(struct filesystem *filesystem, struct handle *handle)
{
        pthread_mutex_lock(&filesystem->tables.mutex);
        struct lock_holder *holders = take_pointer(&handle->lock_holders);
        pthread_mutex_unlock(&filesystem->tables.mutex);
        end_holders(filesystem, holders);
}

void locks_release_flock(struct filesystem *filesystem, struct handle *handle)
{
        AUTO_SOURCE_FILE struct source_file *file = origin_peek(filesystem, handle);

        if (file) {
                (void)source_file_flock(file, LOCK_UN);
                wake_waiters(filesystem);
        }
}

static bool is_held_through_another_handle(struct call *call, uint64_t owner)
{
        AUTO_LOCK_TABLES(call->filesystem);
        for (struct handle *each = NULL; (each = file_step_handle(call->tables, call->file, each));)
                for (struct lock_holder *holder = each->lock_holders; holder; holder = holder->next)
                        if (holder->record->owner == owner)
                                return each != call->handle;
        return false;
}

/* A reference to the owner's descriptor, or NULL if it has none yet. */
static struct source_file *find_owners_file(struct call *call, uint64_t owner)
{
        /* An owner is a kernel address, which may be reused before we hear of the close. */
        if (is_held_through_another_handle(call, owner))
                request_await_releases();

        AUTO_LOCK_TABLES(call->filesystem);
        struct lock_holder *holder = call->handle->node ? take_holder(call, owner) : NULL;

        if (!holder)
                return NULL;
        give_holder(call->tables, call->handle, holder);
        return source_file_ref(holder->file);
}

/* The owner may later lock for reading or writing through any of its descriptors. */
static struct source_file *open_for_owner(struct call *call, struct source_file *handles_file)
{
        int mode = call->handle->record->open_flags & O_ACCMODE;
        struct source_file *file = NULL;

        if (!call->filesystem->cache->settings->read_only && mode != O_RDWR &&
            source_file_reopen(handles_file, &call->caller, O_RDWR, &file) == 0)
                return file;
        if (source_file_reopen(handles_file, &call->caller, mode, &file) == 0)
                return file;
        /* The mode forbids a new open by now, but this one was allowed. */
        return source_file_ref(handles_file);
}

static int add_holder(struct call *call, uint64_t owner, struct source_file *file)
{
        AUTO_FREE struct lock_holder *holder = calloc(1, sizeof(*holder));

        AUTO_LOCK_TABLES(call->filesystem);
        if (!call->handle->node)
                return -EBADF;

        struct lock_holder *rival = take_holder(call, owner); /* from another of its threads */
        if (rival) {
                give_holder(call->tables, call->handle, rival);
                return 0;
        }
        if (!holder || !(holder->record = slab_take(&call->tables->locks)))
                return -ENOLCK;
        holder->file = source_file_ref(file);
        holder->record->owner = owner;
        holder->record->fd = file == call->handle->file ? -1 : source_file_fd(file);
        give_holder(call->tables, call->handle, holder);
        record_publish(&holder->record->record);
        holder = NULL;
        return 0;
}

/* The handle's source file, which stays open. A passthrough handle cannot follow another node's
 * change, so its first lock is refused after one: it would read old bytes under that lock. */
static int get_lockable(struct call *call, struct source_file **file)
{
        struct handle_record *record = call->handle->record;
        struct stat status;

        int r = origin_get(call->filesystem, call->handle, true, file);
        if (r < 0 || !record->backing_id)
                return r;

        pthread_mutex_lock(&call->tables->mutex);
        bool was_locked = record->flags & HANDLE_LOCKED;
        pthread_mutex_unlock(&call->tables->mutex);
        if (was_locked || (r = source_file_stat(*file, &status)) < 0)
                return r;

        AUTO_LOCK_TABLES(call->filesystem);
        struct version opened = version_of(&record->status);
        struct version found = version_of(&status);

        if (!(record->flags & HANDLE_BYPASS) && !version_same_but_ctime(&opened, &found))
                return -ESTALE;
        record->flags |= HANDLE_LOCKED;
        return 0;
}

static int make_owners_file(struct call *call, uint64_t owner, struct source_file **file)
{
        AUTO_SOURCE_FILE struct source_file *handles_file = NULL;

        int r = get_lockable(call, &handles_file);
        if (r < 0)
                return r;

        AUTO_SOURCE_FILE struct source_file *own = open_for_owner(call, handles_file);
        r = add_holder(call, owner, own);
        if (r < 0)
                return r;
        *file = find_owners_file(call, owner);
        return *file ? 0 : OWNER_CLOSED;
}

static int try_once(struct lock_attempt *attempt)
{
        return attempt->flock_operation
                       ? source_file_flock(attempt->file, attempt->flock_operation)
                       : source_file_lock(attempt->file, F_OFD_SETLK, &attempt->range);
}

static bool pause_for(struct call *call, int64_t pause_ns)
{
        AUTO_LOCK_TABLES(call->filesystem);
        clock_condition_wait(&call->filesystem->lock_released, &call->tables->mutex,
                             clock_monotonic_ns() + pause_ns);
        return call->handle->node && !request_is_interrupted();
}

static int take_lock(struct call *call, struct lock_attempt *attempt, bool may_wait)
{
        int r = try_once(attempt);

        /* The holder may have closed its file, which we hear of only after close() returns. */
        if (r == -EAGAIN) {
                request_await_releases();
                r = try_once(attempt);
        }
        for (int64_t pause_ns = FIRST_PAUSE_NS; r == -EAGAIN && may_wait;
             pause_ns = MIN(2 * pause_ns, LONGEST_PAUSE_NS))
                r = pause_for(call, pause_ns) ? try_once(attempt) : -EINTR;
        return r;
}

/* As on NFS, a new holder reads what the last one wrote, on whichever node. A passthrough file
 * cannot be turned to the source, so it keeps its version. */
static void catch_up(struct call *call, struct source_file *file)
{
        struct handle_record *record = call->handle->record;
        struct stat status;

        if (record->backing_id || source_file_stat(file, &status) < 0)
                return;
        {
                AUTO_LOCK_TABLES(call->filesystem);
                struct version opened = version_of(&record->status);
                struct version found = version_of(&status);

                if ((record->flags & (HANDLE_SETTLED | HANDLE_BYPASS)) == HANDLE_SETTLED &&
                    version_equal(&opened, &found))
                        return;
                call->node->flags &= ~(uint32_t)NODE_PAGES_VALID;
                for (struct handle *each = node_first_handle(call->tables, call->node); each;
                     each = each->next) {
                        each->record->flags |= HANDLE_BYPASS;
                        each->status_expiry_ns = 0;
                }
        }
        notify_pages(call->filesystem, node_index(call->tables, call->node), 0, 0);
}

static int set_holders_lock(struct call *call, uint64_t owner, const struct flock *range,
                            bool may_wait)
{
        AUTO_SOURCE_FILE struct source_file *file = find_owners_file(call, owner);

        if (!file && range->l_type == F_UNLCK)
                return 0;
        int r = file ? 0 : make_owners_file(call, owner, &file);
        if (r == 0)
                r = take_lock(call, &(struct lock_attempt){.file = file, .range = *range},
                              may_wait);
        if (r < 0 || range->l_type == F_UNLCK)
                return r;

        AUTO_SOURCE_FILE struct source_file *current = find_owners_file(call, owner);
        if (current != file) {
                unlock_all(file);
                return OWNER_CLOSED;
        }
        catch_up(call, file);
        return 0;
}

static int set_lock(struct call *call, uint64_t owner, const struct flock *range, bool may_wait)
{
        int r = OWNER_CLOSED;

        while (r == OWNER_CLOSED)
                r = set_holders_lock(call, owner, range, may_wait);
        if (r == 0 && range->l_type != F_WRLCK)
                wake_waiters(call->filesystem);
        return r;
}

static void on_setlk(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info,
                     struct flock *range, int may_wait)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, set_lock(&call, info->lock_owner, range, may_wait));
}

static int test_lock(struct call *call, uint64_t owner, struct flock *range)
{
        AUTO_SOURCE_FILE struct source_file *file = find_owners_file(call, owner);

        request_await_releases();
        int r = file ? 0 : origin_get(call->filesystem, call->handle, false, &file);
        if (r == 0)
                r = source_file_lock(file, F_OFD_GETLK, range);
        if (r < 0)
                return r;
        range->l_pid = MAX(range->l_pid, 0);
        fuse_reply_lock(call->request, range);
        return ANSWERED;
}

static void on_getlk(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info,
                     struct flock *range)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, test_lock(&call, info->lock_owner, range));
}

static int set_flock(struct call *call, int operation)
{
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        int kind = operation & ~LOCK_NB;

        int r = get_lockable(call, &file);
        if (r == 0)
                r = take_lock(call, &(struct lock_attempt){.file = file, .flock_operation = kind},
                              !(operation & LOCK_NB));
        if (r == 0 && kind != LOCK_UN)
                catch_up(call, file);
        if (r == 0 && kind != LOCK_EX)
                wake_waiters(call->filesystem);
        return r;
}

static void on_flock(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info, int operation)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, set_flock(&call, operation));
}

static int adopt_holder(struct filesystem *filesystem, struct handle *handle,
                        struct lock_record *record)
{
        const struct handle_record *opened = handle->record;
        AUTO_FREE struct lock_holder *holder = calloc(1, sizeof(*holder));

        if (!holder)
                return -ENOMEM;
        if (record->fd < 0) {
                holder->file = source_file_ref(handle->file);
        } else {
                int r = source_file_adopt(filesystem->source, record->fd, opened->status.st_ino,
                                          opened->uid, opened->gid, &holder->file);
                if (r < 0)
                        return r;
        }
        holder->record = record;
        give_holder(&filesystem->tables, handle, take_pointer(&holder));
        return 0;
}

int locks_adopt(struct filesystem *filesystem)
{
        struct tables *tables = &filesystem->tables;
        uint32_t index = 0;
        int r = 0;

        for (struct lock_record *record; r == 0 && (record = slab_step(&tables->locks, &index));) {
                struct handle *handle = handles_find(tables, record->handle_id);

                if (handle &&
                    (record->fd < 0 ? handle->file != NULL : descriptors_claim(record->fd)))
                        r = adopt_holder(filesystem, handle, record);
                else
                        slab_give(&tables->locks, record);
        }
        return r;
}

void locks_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->setlk = on_setlk;
        operations->getlk = on_getlk;
        operations->flock = on_flock;
}
