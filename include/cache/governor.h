/* The live rules and pins of a mount. It says how each file is to be treated, keeps the ledger,
 * ends leases, and has cached data reclassified after a change. Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/failure.h"
#include "cache/caller.h"
#include "policy/rules.h"
#include "policy/treatment.h"

struct cache;
struct governor; /* cache->governor */

/* Rules. */

/* The caller releases the set, which may be NULL. */
struct rule_set *governor_rules(struct governor *governor);
/* Changes take turns. edit() makes the next set from the current one, as rule_set_add() does; if it
 * fails, nothing changes and its result is returned. On 0 the new set is durable and decides every
 * later open. Who may change rules is for the caller to check. */
int governor_change_rules(struct governor *governor,
                          int (*edit)(void *context, const struct rule_set *current,
                                      struct rule_set **changed, struct failure *failure),
                          void *context, struct failure *failure);

/* Decisions. */

/* What the rules are asked about when this caller opens this file. It has the projid only if the
 * outcome under `rules` hangs on it, or with every_key; that takes a call on the source. */
struct rule_subject governor_subject(struct governor *governor, const struct rule_set *rules,
                                     const struct caller *caller, const char *path,
                                     const struct stat *status, bool every_key);
/* Rules and pins together. Allocates nothing. A pin overrides a rule's bypass. */
struct treatment governor_decide(struct governor *governor, const struct caller *caller,
                                 const char *path, const struct stat *status);
/* Whether a pin covers this path. Rules are not asked. */
bool governor_is_pinned(struct governor *governor, const char *path);
/* `policy_damaged` in stats. */
unsigned governor_damaged_count(const struct governor *governor);
