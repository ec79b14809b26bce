#include "set.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct rule_set *rule_set_create(uint32_t last_id)
{
        struct rule_set *set = calloc(1, sizeof(*set));

        if (set) {
                atomic_init(&set->references, 1);
                set->last_id = last_id;
        }
        return set;
}

struct rule_set *rule_set_hold(struct rule_set *set)
{
        if (set)
                atomic_fetch_add(&set->references, 1);
        return set;
}

void rule_set_release(struct rule_set *set)
{
        if (!set || atomic_fetch_sub(&set->references, 1) > 1)
                return;
        for (unsigned i = 0; i < set->count; i++)
                rule_release(set->rules[i]);
        free(set);
}

unsigned rule_set_count(const struct rule_set *set)
{
        return set ? set->count : 0;
}

unsigned rule_set_added_count(const struct rule_set *set)
{
        return set ? set->count - set->configured_count : 0;
}

const struct rule *rule_set_rule(const struct rule_set *set, unsigned position)
{
        return set->rules[position];
}

uint32_t rule_set_id(const struct rule_set *set, unsigned position)
{
        return set->ids[position];
}

uint32_t rule_set_last_id(const struct rule_set *set)
{
        return set ? set->last_id : 0;
}

uint32_t rule_set_find(const struct rule_set *set, const struct rule *rule, bool configured)
{
        for (unsigned i = 0; i < rule_set_count(set); i++)
                if ((i >= rule_set_added_count(set)) == configured &&
                    strcmp(set->rules[i]->line, rule->line) == 0)
                        return set->ids[i];
        return 0;
}

int rule_set_refuse_size(struct failure *failure)
{
        return failure_set(failure, -E2BIG,
                           "too many rules; keep to %d, of %d KiB together, by removing some or "
                           "joining their values in one list",
                           RULES_MAX_COUNT, (int)(RULES_MAX_TOTAL_BYTES / KIB));
}

int rule_set_append(struct rule_set *set, struct rule *rule, uint32_t id, struct failure *failure)
{
        size_t text_bytes = set->text_bytes + strlen(rule->line) + 1;

        if (set->count == RULES_MAX_COUNT || text_bytes > RULES_MAX_TOTAL_BYTES)
                return rule_set_refuse_size(failure);
        atomic_fetch_add(&rule->references, 1);
        set->ids[set->count] = id ? id : ++set->last_id;
        set->rules[set->count++] = rule;
        set->text_bytes = text_bytes;
        set->keys |= rule->keys;
        set->has_revalidate |= rule->revalidate_ns != REVALIDATE_UNSET;
        return 0;
}

int rule_set_append_added(struct rule_set *set, const struct rule_set *from, uint32_t except_id,
                          struct failure *failure)
{
        int result = 0;

        for (unsigned i = 0; result == 0 && i < rule_set_added_count(from); i++)
                if (from->ids[i] != except_id)
                        result = rule_set_append(set, from->rules[i], from->ids[i], failure);
        return result;
}

int rule_set_append_configured(struct rule_set *set, const struct rule_set *from,
                               struct failure *failure)
{
        int result = 0;

        for (unsigned i = rule_set_added_count(from); result == 0 && i < rule_set_count(from);
             i++) {
                result = rule_set_append(set, from->rules[i], from->ids[i], failure);
                set->configured_count += result == 0;
        }
        return result;
}

int rule_set_finish(struct rule_set *set, int result, struct rule_set **finished,
                    struct failure *failure)
{
        if (result == 0)
                *finished = set;
        else
                rule_set_release(set);
        return result == -ENOMEM ? failure_set(failure, result, "out of memory") : result;
}

int rule_set_add(const struct rule_set *set, struct rule *rule, bool first,
                 struct rule_set **changed, struct failure *failure)
{
        uint32_t same_id = rule_set_find(set, rule, false);

        if (same_id)
                return failure_set(
                        failure, -EEXIST,
                        "rule %" PRIu32 " already says this; to move it, remove it first", same_id);
        struct rule_set *made = rule_set_create(rule_set_last_id(set));
        int result = made ? 0 : -ENOMEM;
        if (result == 0 && first)
                result = rule_set_append(made, rule, 0, failure);
        if (result == 0)
                result = rule_set_append_added(made, set, 0, failure);
        if (result == 0 && !first)
                result = rule_set_append(made, rule, 0, failure);
        if (result == 0)
                result = rule_set_append_configured(made, set, failure);
        return rule_set_finish(made, result, changed, failure);
}

int rule_set_remove(const struct rule_set *set, uint32_t id, struct rule_set **changed,
                    struct failure *failure)
{
        struct treatment unused;

        if (!rule_set_treatment(set, id, &unused))
                return failure_set(failure, -ENOENT,
                                   "there is no rule %" PRIu32 "; see emberfs policy list", id);
        for (unsigned i = rule_set_added_count(set); i < set->count; i++)
                if (set->ids[i] == id)
                        return failure_set(failure, -EPERM,
                                           "rule %" PRIu32 " is from the configuration; take it "
                                           "out there, and run emberfs reload",
                                           id);
        struct rule_set *made = rule_set_create(set->last_id);
        int result = made ? rule_set_append_added(made, set, id, failure) : -ENOMEM;
        if (result == 0)
                result = rule_set_append_configured(made, set, failure);
        return rule_set_finish(made, result, changed, failure);
}
