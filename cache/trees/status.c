#include "walk.h"

#define STATUS_THREADS 32

static int count_file(struct visit *visit)
{
        int result = visit_check_readable(visit);

        if (result < 0)
                return result;
        visit_count_file(visit);
        visit_count_cached(visit);
        return 0;
}

int trees_status(struct cache *cache, const struct tree_request *request,
                 struct tree_figures *figures)
{
        struct walk_plan plan = {.max_threads = STATUS_THREADS, .visit_file = count_file};

        return walk_tree(cache, request, &plan, figures);
}
