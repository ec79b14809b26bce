/* Visits a tree on many threads, since each call on the source is mostly waiting. */
#pragma once

#include "cache/governor.h"
#include "cache/trees.h"

struct walk;

struct visit {
        struct walk *walk;
        struct cache *cache;
        struct caller *caller; /* this thread's */
        struct tree_figures *figures;
        void *context; /* the plan's */
        const char *path;
        struct attributes attributes;
};

struct walk_plan {
        unsigned max_threads;
        unsigned metadata_flags;
        /* Called for each regular file, on many threads at once. An error counts as a failure. */
        int (*visit_file)(struct visit *visit);
        void *context;
};

/* Returns as the operations in cache/trees.h do. */
int walk_tree(struct cache *cache, const struct tree_request *request, const struct walk_plan *plan,
              struct tree_figures *figures);
bool walk_is_cancelled(const struct walk *walk);

/* Checks that the caller may read the file (T1), and brings its attributes up to that moment. */
int visit_check_readable(struct visit *visit);
/* Adds the file to the figures of what was found. */
void visit_count_file(struct visit *visit);
struct treatment visit_treatment(const struct visit *visit);
/* Adds what is cached of the file to the figures, and tells the request's cached(). */
void visit_count_cached(struct visit *visit);
