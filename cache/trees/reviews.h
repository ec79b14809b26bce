/* What the operations share that go by the cache's copies, and not by the source's names. */
#pragma once

#include "cache/trees.h"

/* As copies_reclassify(), for a tree that the caller may read. review() counts figures->files. */
int review_tree(struct cache *cache, const struct tree_request *request,
                int (*review)(void *context, struct copy_review *review), void *context,
                struct tree_figures *figures);
/* Whether the caller may learn of this copy (T1). */
bool review_is_allowed(struct cache *cache, const struct tree_request *request,
                       const struct copy_review *review);

static inline bool review_is_cancelled(const struct tree_request *request)
{
        return request->cancelled && *request->cancelled;
}
