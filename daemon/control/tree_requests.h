/* The requests that work on a tree. */
#pragma once

#include "client.h"

int tree_requests_status(struct client *client, json_t **result, struct failure *failure);
int tree_requests_refresh(struct client *client, json_t **result, struct failure *failure);
int tree_requests_preload(struct client *client, json_t **result, struct failure *failure);
