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
        /* May be NULL. The same for each symlink. */
        int (*visit_link)(struct visit *visit);
        /* May be NULL. Returns 1 to have the folder's names visited, and 0 to pass over them. */
        int (*enter_folder)(struct visit *visit);
        /* If not NULL, the walk starts from these items, not from the request's path. It sets the
         * visit's path. */
        int (*visit_item)(struct visit *visit, size_t index);
        size_t item_count;
        void *context;
};

/* Returns as the operations in cache/trees.h do. */
int walk_tree(struct cache *cache, const struct tree_request *request, const struct walk_plan *plan,
              struct tree_figures *figures);
bool walk_is_cancelled(const struct walk *walk);

/* Goes on with a path whose attributes the visit has, as if the walk had come upon it. */
int visit_by_type(struct visit *visit);
void visit_fail(struct visit *visit, int error);
/* For a pin that would cover files which could not be measured. */
int pin_refuse_unreadable(struct failure *failure);

/* Checks that the caller may read the file (T1), and brings its attributes up to that moment. */
int visit_check_readable(struct visit *visit);
/* Adds the file to the figures of what was found. */
void visit_count_file(struct visit *visit);
struct treatment visit_treatment(const struct visit *visit);
/* Adds what is cached of the file to the figures, and tells the request's cached(). */
void visit_count_cached(struct visit *visit);
