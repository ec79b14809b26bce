/* Goes by what is cached, so for root it needs no call on the source. */
#include <errno.h>

#include "cache/governor.h"
#include "reviews.h"

struct verify_job {
        struct cache *cache;
        const struct tree_request *request;
        struct tree_figures *figures;
};

static bool proceed(void *context, uint64_t bytes)
{
        struct verify_job *job = context;

        job->figures->cached_bytes += bytes;
        return !review_is_cancelled(job->request);
}

static int review_copy(void *context, struct copy_review *review)
{
        struct verify_job *job = context;
        const struct tree_request *request = job->request;

        review->unchanged = true;
        if (review_is_cancelled(request))
                return -ECANCELED;
        if (review->cached_bytes == 0 || !review_is_allowed(job->cache, request, review))
                return 0;

        AUTO_COPY struct copy *copy = copies_find(job->cache->copies, &review->version);
        uint64_t sound_bytes = job->figures->cached_bytes;
        int error = copy ? copy_verify(copy, proceed, job) : 0;

        job->figures->files++;
        job->figures->bytes += review->version.size_bytes;
        if (error == 0 || error == -ECANCELED)
                return error;
        job->figures->cached_bytes = sound_bytes;
        job->figures->damaged_files += error == -EBADMSG;
        job->figures->failures++;
        if (request->failed)
                request->failed(request->context, review->path, error);
        return 0;
}

int trees_verify(struct cache *cache, const struct tree_request *request,
                 struct tree_figures *figures)
{
        struct verify_job job = {cache, request, figures};

        return review_tree(cache, request, review_copy, &job, figures);
}
