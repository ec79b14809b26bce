/* The live rules and pins of a mount. It says how each file is to be treated, keeps the ledger,
 * ends leases, and has cached data reclassified after a change. Any thread may call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/failure.h"
#include "cache/caller.h"
#include "policy/ledger.h"
#include "policy/rules.h"
#include "policy/treatment.h"

struct cache;
struct copy;
struct governor; /* cache->governor */

/* Needs the cache's other parts. Makes no call on the source. */
int governor_open(struct cache *cache, struct governor **governor, struct failure *failure);
/* Before governor_start(). Puts the settings' rules in the place of those configured before. */
int governor_configure(struct governor *governor, struct failure *failure);
/* After copies_start(). Ends leases from now on, and finishes a reclassification that was cut
 * short. distrust() may be NULL; it is called when a change of rules may have shortened
 * --revalidate somewhere. */
int governor_start(struct governor *governor, void (*distrust)(void *context), void *context);
/* Takes NULL. */
void governor_close(struct governor *governor);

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

/* Whether there is any rule or pin. Never blocks. */
bool governor_has_policy(const struct governor *governor);
/* Treats what is cached under the tree anew, after it was renamed there. Waits for the catalog. */
void governor_review_tree(struct governor *governor, const char *tree);
/* For whoever may have pinned a copy by a decision that no longer holds, after the change's own
 * reclassification had passed. All is treated anew in the background. Never blocks. */
void governor_review_later(struct governor *governor);

/* Decisions. */

/* What the rules are asked about when this caller opens this file. It has the projid only if the
 * outcome under `rules` hangs on it, or with every_key; that takes a call on the source. */
struct rule_subject governor_subject(struct governor *governor, const struct rule_set *rules,
                                     const struct caller *caller, const char *path,
                                     const struct stat *status, bool every_key);
/* Rules and pins together. Allocates nothing. A pin overrides a rule's bypass. */
struct treatment governor_decide(struct governor *governor, const struct caller *caller,
                                 const char *path, const struct stat *status);

enum attach_reason {
        ATTACH_AGAIN,
        ATTACH_OPEN,    /* Counts towards --admit-after. */
        ATTACH_PRELOAD, /* Need not wait for it. */
};

/* copies_attach(), with the treatment that is due. */
struct copy *governor_attach(struct governor *governor, struct caller *caller, const char *path,
                             const struct stat *status, enum attach_reason reason);
/* How much of a file's path is the deepest folder that a rule or pin names; 0 if none does. */
size_t governor_named_length(struct governor *governor, const char *path);
/* Whether a pin covers this path. Rules are not asked. */
bool governor_is_pinned(struct governor *governor, const char *path);
/* Whether a disk that was stalled at the start, or too full for its folder, works. Only a new
 * governor reads its rules and pins. */
bool governor_misses_disk(const struct governor *governor);
/* `policy_damaged` in stats. */
unsigned governor_damaged_count(const struct governor *governor);

/* Pins. One is named by its path, owner and job, and covers all that is or will be beneath.
 * One with a shard or a list covers just those files, and that is part of its name. */

#define PINS_MAX_COUNT 4096
#define PINS_MAX_PER_USER 256 /* but for root and the mount's owner */

/* Root or the mount's owner. */
bool governor_is_master(uid_t uid);
/* Adds the pin, or renews the one of that name; its id is ignored. On 0 it is durable and protects
 * what is cached. -ENOSPC if reserved_bytes does not fit beside the other pins. */
int governor_pin(struct governor *governor, const struct ledger_pin *pin, struct failure *failure);

/* What all pins need together, cached or not. */
uint64_t governor_reserved_bytes(struct governor *governor);

struct pin_filter {
        const char *tree; /* The pins at or beneath it. */
        const char *job;  /* NULL is any */
        uid_t uid;        /* Only this user's, unless that is a master. */
};

bool pin_filter_matches(const struct pin_filter *filter, const struct ledger_pin *pin);
/* Returns how many pins it removed. Their data gives way to any other. */
int governor_unpin(struct governor *governor, const struct pin_filter *filter,
                   struct failure *failure);
/* Visits the pins as they were at the call, oldest first, with no lock held. Any result of visit()
 * but 0 ends the walk and becomes its result. */
int governor_visit_pins(struct governor *governor,
                        int (*visit)(void *context, const struct ledger_pin *pin), void *context);

enum pin_holders {
        PINNED_BY_USER = 1 << 0,
        PINNED_BY_OTHERS = 1 << 1,
};

/* Whose pins cover this path, as bits. */
unsigned governor_pin_holders(struct governor *governor, const char *path, uid_t uid);
