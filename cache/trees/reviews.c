#include "reviews.h"

#include "cache/governor.h"

bool review_is_allowed(struct cache *cache, const struct tree_request *request,
                       const struct copy_review *review)
{
        struct attributes attributes;

        if (governor_is_master(request->caller->uid))
                return true;
        return metadata_access(cache->metadata, request->caller, review->path, R_OK, &attributes) ==
                       0 &&
               attributes.status.st_ino == review->version.inode;
}

int review_tree(struct cache *cache, const struct tree_request *request,
                int (*review)(void *context, struct copy_review *review), void *context,
                struct tree_figures *figures)
{
        bool is_master = governor_is_master(request->caller->uid);
        uint64_t evicted_bytes = 0;
        int result = is_master ? 0
                               : metadata_access(cache->metadata, request->caller, request->path,
                                                 R_OK, NULL);

        if (result == 0)
                result = copies_reclassify(cache->copies, request->path, review, context,
                                           &evicted_bytes);
        figures->evicted_bytes += evicted_bytes;
        /* A mistyped path is not to pass for a tree with nothing cached. */
        if (result == 0 && is_master && figures->files == 0)
                result = metadata_access(cache->metadata, request->caller, request->path, F_OK,
                                         NULL);
        return result;
}
