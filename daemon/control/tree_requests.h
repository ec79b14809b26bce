/* The requests that work on a tree. */
#pragma once

#include "client.h"

/* path starts as "/", and gets where the request's path leads once its symlinks are followed. */
int tree_requests_resolve(struct client *client, char path[PATH_BYTES]);
/* The same, and then looks that up as the caller. */
int tree_requests_look_up(struct client *client, char path[PATH_BYTES],
                          struct attributes *attributes, struct failure *failure);

int tree_requests_pin(struct client *client, json_t **result, struct failure *failure);
int tree_requests_evict(struct client *client, json_t **result, struct failure *failure);
int tree_requests_verify(struct client *client, json_t **result, struct failure *failure);
int tree_requests_status(struct client *client, json_t **result, struct failure *failure);
int tree_requests_refresh(struct client *client, json_t **result, struct failure *failure);
int tree_requests_preload(struct client *client, json_t **result, struct failure *failure);
