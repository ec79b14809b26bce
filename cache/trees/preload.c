/* P1: success means that every file was still whole in the cache once the last was copied.
 * P2: once the tree is known not to fit, nothing more is fetched; the rest is only counted. */
#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "cache/store.h"
#include "walk.h"

#define PRELOAD_THREADS 96
#define ATTEMPTS 4 /* for a file that changes while it is copied */
#define SETTLE_LIMIT_NS (5 * VERSION_SETTLE_NS)
#define CANCEL_CHECK_NS (50 * MILLISECOND_NS)

struct preload {
        uint64_t capacity_bytes;
        int64_t started_wall_ns;
        _Atomic uint64_t fetched_bytes;
        atomic_bool overflowed;

        pthread_mutex_t lock; /* for the versions that were counted as whole */
        struct version *whole;
        size_t whole_count;
        size_t whole_room;
};

/* One file on its way. */
struct load {
        struct visit *visit;
        bool readable;
        _Atomic uint64_t progress_bytes; /* what it has added to the figures' cached bytes */
};

static int remember_whole(struct preload *preload, const struct version *version)
{
        AUTO_LOCK(&preload->lock);

        if (preload->whole_count == preload->whole_room) {
                size_t room = 2 * preload->whole_room + 1;
                struct version *whole = reallocarray(preload->whole, room, sizeof(*whole));

                if (!whole)
                        return -ENOMEM;
                preload->whole = whole;
                preload->whole_room = room;
        }
        preload->whole[preload->whole_count++] = *version;
        return 0;
}

static uint64_t cached_bytes_of(struct copies *copies, const struct version *version)
{
        AUTO_COPY struct copy *copy = copies_find(copies, version);

        return copy ? copy_cached_bytes(copy) : 0;
}

static bool note_progress(void *context, uint64_t bytes)
{
        struct load *load = context;
        struct visit *visit = load->visit;

        load->progress_bytes += bytes;
        visit->figures->cached_bytes += bytes;
        return !walk_is_cancelled(visit->walk);
}

static int look_up_again(struct visit *visit)
{
        int result = metadata_stat(visit->cache->metadata, visit->caller, visit->path,
                                   METADATA_FRESH | METADATA_RECORD, &visit->attributes);

        return result == 0 && !S_ISREG(visit->attributes.status.st_mode) ? -EBUSY : result;
}

/* Gives -ESTALE after a wait, since the file may have changed meanwhile. */
static int wait_until_settled(struct visit *visit, const struct version *version)
{
        int64_t deadline_ns = clock_monotonic_ns() + SETTLE_LIMIT_NS;
        int result = 0;

        for (int64_t left_ns; (left_ns = copies_settle_ns(visit->cache->copies, version)) > 0;) {
                if (walk_is_cancelled(visit->walk))
                        return -ECANCELED;
                if (clock_monotonic_ns() > deadline_ns)
                        return -EBUSY;
                clock_sleep(MIN(left_ns, CANCEL_CHECK_NS));
                result = -ESTALE;
        }
        return result;
}

static int fetch(struct load *load, const struct version *version, uint64_t missing_bytes)
{
        struct visit *visit = load->visit;
        struct preload *preload = visit->context;
        struct source_opening opening = {.flags = O_RDONLY};
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        struct stat status;
        int result = source_open(visit->cache->source, visit->caller, visit->path, &opening, &file,
                                 &status);

        if (result < 0)
                return result;

        struct version opened = version_of(&status);
        if (!version_equal(&opened, version))
                return -ESTALE;
        load->readable = true;

        AUTO_COPY struct copy *copy = governor_attach(visit->cache->governor, visit->caller,
                                                      visit->path, &status, ATTACH_PRELOAD);
        if (!copy)
                return visit_treatment(visit).bypass ? -EMEDIUMTYPE : -ESTALE;
        result = copy_fill(copy, file, note_progress, load);
        if (result < 0)
                return result;
        visit->figures->fetched_bytes += missing_bytes;
        preload->fetched_bytes += missing_bytes;
        /* Eviction may be making room at the cost of this tree's own first files. */
        if (preload->fetched_bytes > preload->capacity_bytes)
                preload->overflowed = true;
        return 0;
}

static int confirm_readable(struct load *load, const struct version *version)
{
        int result = visit_check_readable(load->visit);
        struct version checked = version_of(&load->visit->attributes.status);

        if (result < 0)
                return result;
        load->readable = version_equal(&checked, version);
        return load->readable ? 0 : -ESTALE;
}

static int try_load(struct load *load, bool look_again)
{
        struct visit *visit = load->visit;
        struct preload *preload = visit->context;
        struct version version = version_of(&visit->attributes.status);
        int result = preload->overflowed ? 0 : wait_until_settled(visit, &version);

        if (result < 0)
                return result;
        if (look_again)
                return -ESTALE;

        uint64_t missing_bytes =
                version.size_bytes - cached_bytes_of(visit->cache->copies, &version);
        if (missing_bytes == 0 || preload->overflowed)
                return confirm_readable(load, &version);
        if (version.size_bytes > preload->capacity_bytes) {
                result = confirm_readable(load, &version);
                return result < 0 ? result : -ENOSPC;
        }
        result = fetch(load, &version, missing_bytes);
        /* Where the record cannot decide, the source's answer for this caller is kept with it. */
        if (result == 0 && metadata_trusts(visit->cache->metadata, visit->path))
                result = confirm_readable(load, &version);
        return result;
}

static int load_file(struct load *load)
{
        const struct preload *preload = load->visit->context;
        /* Such a file may have settled only since its lookup, which then recorded nothing. */
        bool young = version_of(&load->visit->attributes.status).ctime_ns >
                     preload->started_wall_ns - VERSION_SETTLE_NS;

        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
                load->readable = false;

                int result = attempt > 0 ? look_up_again(load->visit) : 0;
                if (result == 0)
                        result = try_load(load, young && attempt == 0);
                if (result != -ESTALE)
                        return result;
        }
        return -EBUSY;
}

static int preload_file(struct visit *visit)
{
        struct preload *preload = visit->context;
        struct tree_figures *figures = visit->figures;
        struct load load = {.visit = visit};
        uint64_t expected_bytes = (uint64_t)visit->attributes.status.st_size;

        /* A large file counts from its start, so that progress never passes the total. */
        figures->bytes += expected_bytes;
        int result = load_file(&load);
        figures->cached_bytes -= load.progress_bytes;
        figures->bytes -= expected_bytes;
        if (!load.readable)
                return result;

        struct version version = version_of(&visit->attributes.status);
        uint64_t cached_bytes = cached_bytes_of(visit->cache->copies, &version);
        visit_count_file(visit);
        figures->cached_bytes += cached_bytes;
        if (cached_bytes > 0 && visit_treatment(visit).pinned) {
                /* It may have been cached under another of its names, which the pin did not find.
                 */
                copy_unref(governor_attach(visit->cache->governor, visit->caller, visit->path,
                                           &visit->attributes.status, ATTACH_PRELOAD));
                figures->pinned_bytes += cached_bytes;
        }
        if (result < 0 && result != -ENOSPC)
                return result;
        if (cached_bytes < version.size_bytes) {
                preload->overflowed = true;
                return 0;
        }
        figures->cached_files++;
        return remember_whole(preload, &version);
}

/* P1 */
static void recount(struct cache *cache, struct preload *preload, struct tree_figures *figures)
{
        for (size_t i = 0; i < preload->whole_count; i++) {
                const struct version *version = &preload->whole[i];
                uint64_t lost_bytes = version->size_bytes - cached_bytes_of(cache->copies, version);

                if (lost_bytes > 0) {
                        figures->cached_bytes -= lost_bytes;
                        figures->cached_files--;
                        preload->overflowed = true;
                }
        }
}

int trees_preload(struct cache *cache, const struct tree_request *request,
                  struct tree_figures *figures)
{
        struct disk_usage usage;

        store_usage(cache->store, &usage);

        struct preload preload = {.capacity_bytes = usage.limit_bytes,
                                  .started_wall_ns = clock_wall_ns(),
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
        struct walk_plan plan = {.max_threads = PRELOAD_THREADS,
                                 .metadata_flags = METADATA_RECORD,
                                 .visit_file = preload_file,
                                 .context = &preload};
        int result = walk_tree(cache, request, &plan, figures);

        if (result == 0) {
                cache_flush(cache);
                recount(cache, &preload, figures);
        }
        free(preload.whole);
        pthread_mutex_destroy(&preload.lock);
        return result == 0 && preload.overflowed ? -ENOSPC : result;
}
