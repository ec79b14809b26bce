/* Goes by what is cached, so it also finds the data of files that the source no longer has. */
#include <errno.h>

#include "base/units.h"
#include "cache/governor.h"
#include "cache/trees.h"

struct eviction_job {
        struct cache *cache;
        const struct tree_request *request;
        struct tree_figures *figures;
        uint64_t withheld_bytes;
};

static bool may_read(const struct eviction_job *job, const struct copy_review *review)
{
        struct attributes attributes;

        return metadata_access(job->cache->metadata, job->request->caller, review->path, R_OK,
                               &attributes) == 0 &&
               attributes.status.st_ino == review->version.inode;
}

static bool is_pinned_only_by_caller(const struct eviction_job *job,
                                     const struct copy_review *review)
{
        struct governor *governor = job->cache->governor;
        struct rule_set *rules = governor_rules(governor);
        struct treatment ruled = {0};

        rule_set_treatment(rules, review->treatment.rule_id, &ruled);
        rule_set_release(rules);
        return !ruled.pinned && governor_pin_holders(governor, review->path,
                                                     job->request->caller->uid) == PINNED_BY_USER;
}

static int review_copy(void *context, struct copy_review *review)
{
        struct eviction_job *job = context;

        if (job->request->cancelled && *job->request->cancelled)
                return -ECANCELED;
        if (!governor_is_master(job->request->caller->uid)) {
                if (!may_read(job, review))
                        return 0;
                if (review->treatment.pinned && !is_pinned_only_by_caller(job, review)) {
                        job->withheld_bytes += review->cached_bytes;
                        return 0;
                }
        }
        review->treatment.pinned = false;
        review->evict = true;
        job->figures->files++;
        job->figures->bytes += review->version.size_bytes;
        return 0;
}

int trees_evict(struct cache *cache, const struct tree_request *request,
                struct tree_figures *figures)
{
        struct eviction_job job = {.cache = cache, .request = request, .figures = figures};
        bool is_master = governor_is_master(request->caller->uid);
        uint64_t evicted_bytes = 0;
        int result = is_master ? 0
                               : metadata_access(cache->metadata, request->caller, request->path,
                                                 R_OK, NULL);

        if (result == 0)
                result = copies_reclassify(cache->copies, request->path, review_copy, &job,
                                           &evicted_bytes);
        figures->evicted_bytes += evicted_bytes;
        if (result == 0 && job.withheld_bytes > 0)
                return failure_set(request->failure, -EPERM,
                                   "%s was kept, since another user or a rule has pinned it; see "
                                   "emberfs pins, or ask root",
                                   units_size(job.withheld_bytes).text);
        /* A mistyped path is not to pass for a tree with nothing cached. */
        if (result == 0 && is_master && figures->files == 0)
                result = metadata_access(cache->metadata, request->caller, request->path, F_OK,
                                         NULL);
        return result;
}
