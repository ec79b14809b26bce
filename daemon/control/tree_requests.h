/* The requests that work on a tree. */
#pragma once

#include "client.h"

/* path starts as "/", and gets where the request's path leads once its symlinks are followed. */
int tree_requests_resolve(struct client *client, char path[PATH_BYTES]);
/* The same, and then looks that up as the caller. */
int tree_requests_look_up(struct client *client, char path[PATH_BYTES],
                          struct attributes *attributes, struct failure *failure);

/* What the client has asked for, as an operation on this path. */
struct tree_request tree_requests_describe(struct client *client, const char *path,
                                           struct failure *failure);
/* The body of a "failure" reply. */
json_t *tree_requests_failure(const char *path, int error);
/* Makes an operation's outcome the request's. */
int tree_requests_conclude(struct client *client, int error, json_t **result,
                           struct failure *failure);

int tree_requests_pin(struct client *client, json_t **result, struct failure *failure);
int tree_requests_evict(struct client *client, json_t **result, struct failure *failure);
int tree_requests_verify(struct client *client, json_t **result, struct failure *failure);
int tree_requests_status(struct client *client, json_t **result, struct failure *failure);
int tree_requests_refresh(struct client *client, json_t **result, struct failure *failure);
