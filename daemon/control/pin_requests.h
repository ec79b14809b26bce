/* The requests that list and remove pins. Making one is a tree request. */
#pragma once

#include "client.h"

int pin_requests_unpin(struct client *client, json_t **result, struct failure *failure);
int pin_requests_list(struct client *client, json_t **result, struct failure *failure);
