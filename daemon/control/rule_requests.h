/* The requests of `emberfs policy`. Each change answers with the list as it then is. */
#pragma once

#include "client.h"

int rule_requests_list(struct client *client, json_t **result, struct failure *failure);
int rule_requests_add(struct client *client, json_t **result, struct failure *failure);
int rule_requests_remove(struct client *client, json_t **result, struct failure *failure);
int rule_requests_import(struct client *client, json_t **result, struct failure *failure);
int rule_requests_explain(struct client *client, json_t **result, struct failure *failure);
