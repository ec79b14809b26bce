/* Building a set, before anyone else sees it. */
#pragma once

#include "rule.h"

struct rule_set {
        atomic_uint references;
        unsigned count;
        unsigned configured_count; /* The last rules are from the configuration. */
        uint32_t last_id;
        unsigned keys;
        bool has_revalidate;
        size_t text_bytes;
        uint32_t ids[RULES_MAX_COUNT];
        struct rule *rules[RULES_MAX_COUNT];
};

/* An empty one, or NULL without memory. */
struct rule_set *rule_set_create(uint32_t last_id);
int rule_set_refuse_size(struct failure *failure);
/* Takes a reference of its own. An id of 0 asks for a new one. */
int rule_set_append(struct rule_set *set, struct rule *rule, uint32_t id, struct failure *failure);
/* Appends the added rules of `from` but the one with this id. */
int rule_set_append_added(struct rule_set *set, const struct rule_set *from, uint32_t except_id,
                          struct failure *failure);
/* Appends its configured rules. Nothing may follow them. */
int rule_set_append_configured(struct rule_set *set, const struct rule_set *from,
                               struct failure *failure);
/* The id of an equal rule of that kind, or 0. */
uint32_t rule_set_find(const struct rule_set *set, const struct rule *rule, bool configured);
/* Hands the set on if result is 0, and else releases it. Returns result. */
int rule_set_finish(struct rule_set *set, int result, struct rule_set **finished,
                    struct failure *failure);
