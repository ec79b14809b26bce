/* `stats --by`. */
#pragma once

#include "client.h"

int usage_requests_by_dataset(struct client *client, json_t **result, struct failure *failure);
int usage_requests_by_uid(struct client *client, json_t **result, struct failure *failure);
int usage_requests_by_job(struct client *client, json_t **result, struct failure *failure);
