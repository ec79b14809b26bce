/* The file's version is taken after each write, and must be the same before the next and at the
 * close. Another node's change shows in that, unless it falls within the clock tick of one of our
 * writes. The last tick is waited out before close() returns, so every later change shows. */
#include "keeping.h"

#include "cache/draft.h"
#include "cache/governor.h"
#include "route.h"

/* File times advance at least 100 times a second, where they have fractions at all. */
#define TICK_NS (12 * MILLISECOND_NS)
/* On NFS each look at the version sends the pending writes. Past this cost, the writer comes first.
 */
#define CHECK_ALLOWANCE_NS (10 * SECOND_NS)
#define CHECK_ALLOWANCE_NS_PER_BYTE 10

struct keeping {
        atomic_bool spoiled;
        _Atomic int64_t written_ns; /* When the last write ended. */
        _Atomic int64_t flushed_ns; /* The written_ns that the source has confirmed. */
        atomic_bool busy;           /* The right to use the rest. */
        struct draft *draft;
        struct version version;
        int64_t allowance_ns;
        bool pinned; /* by the decision at the first write */
};

/* Calls that overlap reach the source in an unknown order. */
static bool enter(struct keeping *keeping)
{
        if (!keeping)
                return false;
        if (!atomic_exchange(&keeping->busy, true))
                return true;
        keeping->spoiled = true;
        return false;
}

static bool look(struct keeping *keeping, struct handle *handle, struct version *version)
{
        int64_t start_ns = clock_monotonic_ns();
        struct stat status;

        if (keeping->spoiled || source_file_stat(handle->file, &status) < 0 || !status.st_nlink)
                return false;
        *version = version_of(&status);
        keeping->allowance_ns -= clock_monotonic_ns() - start_ns;
        return keeping->allowance_ns > 0;
}

static void expect_unchanged(struct keeping *keeping, struct handle *handle)
{
        struct version found;

        if (!look(keeping, handle, &found) || !version_equal(&found, &keeping->version))
                keeping->spoiled = true;
}

static struct keeping *begin(struct call *call)
{
        struct cache *cache = call->filesystem->cache;
        struct handle *handle = call->handle;
        struct route route;
        struct stat status;

        if (route_begin(&route, call->filesystem, call->file, NULL) < 0 || route.dead)
                return NULL;

        /* The open's status may be from before an O_TRUNC. */
        status = handle->record->status;
        status.st_size = 0;
        struct treatment treatment =
                governor_decide(cache->governor, &call->caller, route.path, &status);

        if (!treatment.on_write || treatment.bypass ||
            source_file_stat(handle->file, &status) < 0 || status.st_size > 0)
                return NULL;

        AUTO_FREE struct keeping *keeping = calloc(1, sizeof(*keeping));

        if (!keeping)
                return NULL;
        keeping->version = version_of(&status);
        keeping->allowance_ns = CHECK_ALLOWANCE_NS;
        keeping->pinned = treatment.pinned;
        keeping->busy = true;
        keeping->draft = draft_begin(cache->copies, &treatment, call->caller.uid);
        return keeping->draft ? take_pointer(&keeping) : NULL;
}

struct keeping *keeping_before_write(struct call *call)
{
        struct handle *handle = call->handle;
        bool is_first = handle->begun_writes++ == 0;
        struct keeping *keeping = is_first ? begin(call) : handle->keeping;

        if (is_first && keeping) {
                call->filesystem->keeping_count++;
                handle->keeping = keeping;
                if (handle->begun_writes > 1)
                        keeping->spoiled = true;
                return keeping;
        }
        if (!enter(keeping))
                return NULL;
        expect_unchanged(keeping, handle);
        return keeping;
}

void keeping_after_write(struct call *call, struct keeping *keeping, const void *data,
                         ssize_t count, uint64_t offset)
{
        if (!keeping)
                return;
        keeping->allowance_ns += MAX(count, 0) * CHECK_ALLOWANCE_NS_PER_BYTE;
        if (count <= 0 || !look(keeping, call->handle, &keeping->version) ||
            !draft_write(keeping->draft, data, (size_t)count, offset))
                keeping->spoiled = true;
        keeping->written_ns = clock_monotonic_ns();
        keeping->busy = false;
}

void keeping_spoil(struct call *call, const struct handle *knowing)
{
        if (!call->filesystem->keeping_count)
                return;
        AUTO_LOCK_TABLES(call->filesystem);
        for (struct handle *each = NULL; (each = file_step_handle(call->tables, call->file, each));)
                if (each != knowing && each->keeping)
                        each->keeping->spoiled = true;
}

/* It advances when the times of local files do, which on a starved machine can be late. */
static int64_t file_clock_ns(void)
{
        struct timespec now;

        return clock_gettime(CLOCK_MONOTONIC_COARSE, &now) ? INT64_MAX : clock_timespec_ns(now);
}

int64_t keeping_before_flush(struct call *call)
{
        struct keeping *keeping = call->handle->keeping;

        return keeping ? keeping->written_ns : 0;
}

void keeping_after_flush(struct call *call, int64_t written_ns)
{
        struct keeping *keeping = call->handle->keeping;

        if (!keeping || keeping->spoiled)
                return;

        int64_t left_ns = written_ns + TICK_NS - clock_monotonic_ns();

        if (left_ns > 0)
                clock_sleep(left_ns);
        while (file_clock_ns() <= written_ns)
                clock_sleep(MILLISECOND_NS);
        /* A forked child's close may overlap the writer's, and must not take its word back. */
        for (int64_t known_ns = keeping->flushed_ns; known_ns < written_ns;)
                atomic_compare_exchange_weak(&keeping->flushed_ns, &known_ns, written_ns);
}

static bool has_other_writer(struct filesystem *filesystem, struct handle *handle,
                             struct file *file)
{
        AUTO_LOCK_TABLES(filesystem);

        for (struct handle *each = NULL;
             (each = file_step_handle(&filesystem->tables, file, each));)
                if (each != handle && handle_writes(each))
                        return true;
        return false;
}

/* An unpin or a rename during the write has found no copy to release. */
static bool is_pinned_now(struct filesystem *filesystem, struct handle *handle, const char *path)
{
        struct stat status = handle->record->status;

        status.st_size = (off_t)handle->keeping->version.size_bytes;
        return governor_decide(filesystem->cache->governor, &handle->opener, path, &status).pinned;
}

void keeping_publish(struct filesystem *filesystem, struct handle *handle)
{
        struct keeping *keeping = handle->keeping;
        struct route route;

        if (!enter(keeping))
                return;

        pthread_mutex_lock(&filesystem->tables.mutex);
        struct file *file = file_at(&filesystem->tables, handle->node->file);
        pthread_mutex_unlock(&filesystem->tables.mutex);

        expect_unchanged(keeping, handle);
        /* With whole seconds or hundredths, a change could still come and leave no trace. */
        bool is_sure = !keeping->spoiled && keeping->flushed_ns == keeping->written_ns &&
                       keeping->version.ctime_ns % (10 * MILLISECOND_NS) != 0 &&
                       !has_other_writer(filesystem, handle, file);

        if (!is_sure || route_begin(&route, filesystem, file, NULL) < 0 || route.dead)
                return;
        draft_end(take_pointer(&keeping->draft), &keeping->version, route.path);
        if (keeping->pinned && !is_pinned_now(filesystem, handle, route.path))
                governor_review_later(filesystem->cache->governor);
}

void keeping_discard(struct filesystem *filesystem, struct handle *handle)
{
        AUTO_FREE struct keeping *keeping = atomic_exchange(&handle->keeping, NULL);

        if (!keeping)
                return;
        if (keeping->draft)
                draft_end(keeping->draft, NULL, NULL);
        filesystem->keeping_count--;
}

static bool is_being_kept(struct call *call, struct file *file)
{
        AUTO_LOCK_TABLES(call->filesystem);

        for (struct handle *each = NULL; (each = file_step_handle(call->tables, file, each));)
                if (each->keeping && !each->keeping->spoiled)
                        return true;
        return false;
}

void keeping_await(struct call *call, struct file *file)
{
        if (call->filesystem->keeping_count && is_being_kept(call, file))
                request_await_releases();
}
