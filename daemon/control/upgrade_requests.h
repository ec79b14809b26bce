/* An upgrade ends the worker that was asked for it, so the client asks the next for the outcome. */
#pragma once

#include "client.h"

int upgrade_requests_begin(struct client *client, json_t **result, struct failure *failure);
int upgrade_requests_outcome(struct client *client, json_t **result, struct failure *failure);
