#include <errno.h>

#include "walk.h"

#define REFRESH_THREADS 32

static bool has_data(struct copies *copies, const struct version *version)
{
        AUTO_COPY struct copy *copy = copies_find(copies, version);

        return copy_presence(copy) != COPY_ABSENT;
}

/* Only what is kept can lead to the copy of a file that has since been removed or replaced. */
static int check_kept_file(struct visit *visit)
{
        struct cache *cache = visit->cache;
        struct version kept = version_of(&visit->attributes.status);
        _Atomic uint64_t *changed_files = visit->context;
        struct attributes now;

        if (!has_data(cache->copies, &kept) || visit_check_readable(visit) < 0)
                return 0;

        int result =
                metadata_stat(cache->metadata, visit->caller, visit->path, METADATA_FRESH, &now);
        if (result == 0) {
                struct version current = version_of(&now.status);

                if (version_equal(&kept, &current))
                        return 0;
        } else if (result != -ENOENT && result != -ENOTDIR) {
                return 0; /* A source that is away is no reason to drop anything. */
        }
        copies_retire(cache->copies, kept.inode);
        (*changed_files)++;
        return 0;
}

static int check_current_file(struct visit *visit)
{
        int result = visit_check_readable(visit);

        if (result < 0)
                return result;

        /* Attaching retires the inode's other versions. */
        copy_unref(governor_attach(visit->cache->governor, visit->caller, visit->path,
                                   &visit->attributes.status, ATTACH_PRELOAD));
        visit_count_file(visit);
        visit_count_cached(visit);
        return 0;
}

static void check_kept_tree(struct cache *cache, const struct tree_request *request,
                            struct tree_figures *figures)
{
        struct tree_request quiet = {
                .path = request->path, .caller = request->caller, .cancelled = request->cancelled};
        struct walk_plan plan = {.max_threads = REFRESH_THREADS,
                                 .visit_file = check_kept_file,
                                 .context = (void *)&figures->changed_files};
        struct tree_figures unwanted = {0};

        /* Whatever fails here and still matters fails again in the walk of the source. */
        (void)walk_tree(cache, &quiet, &plan, &unwanted);
}

int trees_refresh(struct cache *cache, const struct tree_request *request,
                  struct tree_figures *figures)
{
        struct walk_plan plan = {.max_threads = REFRESH_THREADS,
                                 .metadata_flags = METADATA_FRESH,
                                 .visit_file = check_current_file};

        if (metadata_trusts(cache->metadata, request->path))
                check_kept_tree(cache, request, figures);
        return walk_tree(cache, request, &plan, figures);
}
