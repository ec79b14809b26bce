/* The preloads that this worker runs, and the outcomes of its last detached ones. */
#pragma once

#include <sys/queue.h>

#include "client.h"

struct preload;

struct preloads {
        pthread_mutex_t lock;
        LIST_HEAD(, preload) all; /* newest first */
        int64_t last_id;
};

/* Gives -EBUSY if the user has too many that are detached. */
int preloads_begin(struct client *client, const char *path, struct preload **preload,
                   struct failure *failure);
int64_t preload_id(const struct preload *preload);
/* Keeps the first few for whoever waits. Takes body. */
void preloads_note_failure(struct preloads *preloads, struct preload *preload, json_t *body);
/* The preload is no longer the caller's. */
void preloads_end(struct preloads *preloads, struct preload *preload, int error,
                  const struct failure *failure);
/* Once none runs. */
void preloads_clear(struct preloads *preloads);

/* The request that lists, or with an id, describes or cancels. */
int preloads_run(struct client *client, json_t **result, struct failure *failure);
