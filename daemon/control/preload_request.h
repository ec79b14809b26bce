/* The request that preloads, with its client waiting or detached. */
#pragma once

#include "client.h"

int preload_request_run(struct client *client, json_t **result, struct failure *failure);
