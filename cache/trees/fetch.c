/* A preload's last stage: it copies the files that have room. */
#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "cache/usage.h"
#include "plan.h"

#define FETCH_THREADS 96
#define ATTEMPTS 4 /* for a file that changes while it is copied */
#define SETTLE_LIMIT_NS (5 * VERSION_SETTLE_NS)
#define CANCEL_CHECK_NS (50 * MILLISECOND_NS)

/* One file on its way. */
struct load {
        struct plan *plan;
        struct visit *visit;
        struct planned_file *file;
};

static void count_cached(struct plan *plan, struct planned_file *file, uint64_t cached_bytes)
{
        plan->figures->cached_bytes += cached_bytes - file->counted_bytes;
        file->counted_bytes = cached_bytes;
}

uint64_t plan_recount(struct plan *plan, struct planned_file *file)
{
        AUTO_COPY struct copy *copy = copies_find(plan->cache->copies, &file->version);

        count_cached(plan, file, copy_cached_bytes(copy));
        return file->counted_bytes;
}

static bool note_progress(void *context, uint64_t bytes)
{
        struct load *load = context;
        struct planned_file *file = load->file;

        count_cached(load->plan, file, MIN(file->counted_bytes + bytes, file->version.size_bytes));
        load->plan->figures->fetched_bytes += file->is_alias ? 0 : bytes;
        usage_count_preload(load->plan->cache, load->visit->caller, load->plan->request->job,
                            file->path, file->is_alias ? 0 : bytes);
        return !walk_is_cancelled(load->visit->walk);
}

static int64_t take_turn_ns(struct plan *plan, uint64_t bytes)
{
        AUTO_LOCK(&plan->lock);
        int64_t turn_ns = MAX(plan->next_fetch_ns, clock_monotonic_ns());

        plan->next_fetch_ns =
                turn_ns + (int64_t)(bytes * SECOND_NS / plan->request->preload.rate_bytes);
        return turn_ns;
}

static bool await_turn(void *context, uint64_t bytes)
{
        struct load *load = context;
        int64_t turn_ns = take_turn_ns(load->plan, bytes);

        for (int64_t left_ns; !walk_is_cancelled(load->visit->walk);
             clock_sleep(MIN(left_ns, CANCEL_CHECK_NS))) {
                left_ns = turn_ns - clock_monotonic_ns();
                if (left_ns <= 0)
                        return true;
        }
        return false;
}

static void let_go(struct load *load)
{
        if (load->file->is_kept)
                copies_let_go(load->plan->cache->copies, load->file->version.inode);
        load->file->is_kept = false;
}

static int look_up_again(struct load *load)
{
        struct visit *visit = load->visit;
        struct planned_file *file = load->file;
        int result = metadata_stat(visit->cache->metadata, visit->caller, visit->path,
                                   METADATA_FRESH | METADATA_RECORD, &visit->attributes);

        if (result == 0)
                result = visit_check_readable(visit);
        if (result < 0)
                return result;

        struct version version = version_of(&visit->attributes.status);
        if (!version_equal(&version, &file->version))
                let_go(load);
        visit->figures->bytes += version.size_bytes - file->version.size_bytes;
        file->version = version;
        return 0;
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

static struct copy *attach(struct visit *visit)
{
        return governor_attach(visit->cache->governor, visit->caller, visit->path,
                               &visit->attributes.status, ATTACH_PRELOAD);
}

static int fetch(struct load *load)
{
        struct visit *visit = load->visit;
        struct source_opening opening = {.flags = O_RDONLY};
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        int result = source_open(visit->cache->source, visit->caller, visit->path, &opening, &file,
                                 &visit->attributes.status);

        if (result < 0)
                return result;

        struct version opened = version_of(&visit->attributes.status);
        if (!version_equal(&opened, &load->file->version))
                return -ESTALE;

        AUTO_COPY struct copy *copy = attach(visit);
        if (!copy)
                return visit_treatment(visit).bypass ? -EMEDIUMTYPE : -ESTALE;
        if (!load->file->is_kept && !load->file->is_alias)
                load->file->is_kept = copy_keep(copy);
        return copy_fill(copy, file, load->plan->request->preload.rate_bytes ? await_turn : NULL,
                         note_progress, load);
}

static int load_file(struct load *load)
{
        struct planned_file *file = load->file;
        /* Such a file may have settled only since its lookup, which then recorded nothing. */
        bool young = file->version.ctime_ns > load->plan->started_wall_ns - VERSION_SETTLE_NS;

        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
                int result = attempt > 0 ? look_up_again(load) : 0;

                if (result == 0)
                        result = wait_until_settled(load->visit, &file->version);
                if (result == 0 && young && attempt == 0)
                        result = -ESTALE;
                if (result == 0 && plan_recount(load->plan, file) < file->version.size_bytes)
                        result = fetch(load);
                if (result != -ESTALE)
                        return result;
        }
        return -EBUSY;
}

static int fetch_item(struct visit *visit, size_t index)
{
        struct plan *plan = visit->context;
        struct planned_file *file = plan->files[index];

        if (file->is_left_out)
                return 0;
        visit->path = file->path;
        /* All that rules and copies ask of a file. */
        visit->attributes.status = (struct stat){.st_mode = S_IFREG,
                                                 .st_ino = file->version.inode,
                                                 .st_size = (off_t)file->version.size_bytes,
                                                 .st_mtim = clock_timespec(file->version.mtime_ns),
                                                 .st_ctim = clock_timespec(file->version.ctime_ns)};

        int result = load_file(&(struct load){plan, visit, file});
        if (result == -ENOENT || result == -EACCES) {
                count_cached(plan, file, 0);
                plan->figures->bytes -= file->version.size_bytes;
                plan->figures->files--;
                return result;
        }
        if (plan_recount(plan, file) > 0 && visit_treatment(visit).pinned) {
                /* It may have been cached under another name, which the pin did not find. */
                copy_unref(attach(visit));
                plan->figures->pinned_bytes += file->counted_bytes;
        }
        file->is_whole = result == 0;
        if (result != -ENOSPC)
                return result;
        plan->overflowed = true;
        return 0;
}

int plan_fetch(struct plan *plan)
{
        const struct walk_plan walk = {.max_threads = FETCH_THREADS,
                                       .visit_item = fetch_item,
                                       .item_count = plan->file_count,
                                       .context = plan};

        /* Or the first fetch could evict the last file. */
        for (size_t i = 0; i < plan->file_count; i++) {
                struct planned_file *file = plan->files[i];
                AUTO_COPY struct copy *copy = copies_find(plan->cache->copies, &file->version);

                if (!file->is_left_out && !file->is_alias && copy_cached_bytes(copy) > 0)
                        file->is_kept = copy_keep(copy);
        }
        return walk_tree(plan->cache, plan->request, &walk, plan->figures);
}
