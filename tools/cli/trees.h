/* What the commands that take PATH... share: one request for each, and the sum of the answers. */
#pragma once

#include <jansson.h>

#include "location.h"

struct tree_column {
        const char *title;
        const char *key; /* A figure, shown as a size if its name ends in "bytes". */
};

extern const struct tree_column trees_preload_columns[];

struct tree_job {
        const struct invocation *invocation;
        const char *request;
        json_t *fields; /* besides the path; may be NULL */
        /* May be NULL. Gets each file that is cached whole. */
        void (*listed)(void *context, const char *path);
        void *context;
};

/* Asks about each operand, and names what failed. The report, which is NULL if no operand got an
 * answer, has the summed figures, and under "paths" each tree's own. Returns the worst outcome. */
enum exit_code trees_ask(const struct tree_job *job, json_t **report);
/* Adds one answer to such a report. Returns false without memory. */
bool trees_add_to_report(json_t *report, const char *typed, json_t *figures);
/* Complains of what a "failure" reply names. */
void trees_name_failure(const struct location *location, const json_t *body);
/* Prints the report as --json asks. The columns end with one that has no title. */
enum exit_code trees_print(const struct invocation *invocation, const json_t *report,
                           const struct tree_column *columns);
/* Asks, then prints. */
enum exit_code trees_run(const struct tree_job *job, const struct tree_column *columns);
/* Names each tree of which less than this share is cached. */
enum exit_code trees_require(const json_t *report, double percent, const char *remedy);

/* Not being cached is the mildest failure: a script may go on after it. */
enum exit_code worse_outcome(enum exit_code one, enum exit_code other);
