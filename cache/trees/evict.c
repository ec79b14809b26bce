/* Goes by what is cached, so it also finds the data of files that the source no longer has. */
#include <errno.h>

#include "base/units.h"
#include "cache/governor.h"
#include "reviews.h"

struct eviction_job {
        struct cache *cache;
        const struct tree_request *request;
        struct tree_figures *figures;
        uint64_t withheld_bytes;
};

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

        if (review_is_cancelled(job->request))
                return -ECANCELED;
        if (!governor_is_master(job->request->caller->uid)) {
                if (!review_is_allowed(job->cache, job->request, review))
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
        int result = review_tree(cache, request, review_copy, &job, figures);

        if (result == 0 && job.withheld_bytes > 0)
                return failure_set(request->failure, -EPERM,
                                   "%s was kept, since another user or a rule has pinned it; see "
                                   "emberfs pins, or ask root",
                                   units_size(job.withheld_bytes).text);
        return result;
}
