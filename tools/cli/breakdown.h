/* The counters by dataset, user or job. */
#pragma once

#include <jansson.h>

#include "location.h"

/* by is "dataset", "uid" or "job". Gives an array, and complains where it fails. */
enum exit_code breakdown_fetch(const struct location *location, const char *by, json_t **rows);
/* All of `stats --by`. */
enum exit_code breakdown_show(const struct location *location, const char *by, bool as_json);
/* The name in lower case, or NULL if there is no such breakdown. */
const char *breakdown_find(const char *typed);

/* Both take a row, or the whole mount's stats. */
uint64_t breakdown_local_bytes(const json_t *row);
uint64_t breakdown_opens(const json_t *row);
