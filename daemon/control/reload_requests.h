#pragma once

#include "client.h"

int reload_requests_begin(struct client *client, json_t **result, struct failure *failure);
int reload_requests_outcome(struct client *client, json_t **result, struct failure *failure);
