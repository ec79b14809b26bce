/* What a set of rules says about a file or a path. */
#include <string.h>

#include "set.h"

static struct treatment treatment_at(const struct rule_set *set, unsigned position)
{
        struct treatment treatment = set->rules[position]->treatment;

        treatment.rule_id = set->ids[position];
        return treatment;
}

unsigned rule_set_keys(const struct rule_set *set)
{
        return set ? set->keys : 0;
}

bool rule_set_needs_projid(const struct rule_set *set, const struct rule_subject *subject)
{
        enum verdict verdict = VERDICT_NO;

        if (!(rule_set_keys(set) & RULE_KEY_PROJID))
                return false;
        for (unsigned i = 0; i < set->count && verdict == VERDICT_NO; i++)
                verdict = rule_judge(set->rules[i], subject, set->keys & ~RULE_KEY_PROJID);
        return verdict == VERDICT_UNKNOWN;
}

struct treatment rule_set_decide(const struct rule_set *set, const struct rule_subject *subject)
{
        for (unsigned i = 0; i < rule_set_count(set); i++)
                if (rule_matches(set->rules[i], subject))
                        return treatment_at(set, i);
        return (struct treatment){0};
}

bool rule_set_treatment(const struct rule_set *set, uint32_t id, struct treatment *treatment)
{
        for (unsigned i = 0; i < rule_set_count(set); i++) {
                if (set->ids[i] == id) {
                        *treatment = treatment_at(set, i);
                        return true;
                }
        }
        return false;
}

bool rule_set_has_revalidate(const struct rule_set *set)
{
        return set && set->has_revalidate;
}

int64_t rule_set_revalidate(const struct rule_set *set, const char *path, int64_t mount_ns)
{
        const struct rule_subject subject = {.path = path};

        for (unsigned i = 0; rule_set_has_revalidate(set) && i < set->count; i++) {
                const struct rule *rule = set->rules[i];

                if (rule_judge(rule, &subject, GLOB_KEYS) == VERDICT_YES)
                        return rule->revalidate_ns == REVALIDATE_UNSET ? mount_ns
                                                                       : rule->revalidate_ns;
        }
        return mount_ns;
}

int64_t rule_set_revalidate_passage(const struct rule_set *set, const char *folder,
                                    int64_t mount_ns)
{
        int64_t longest_ns = rule_set_revalidate(set, folder, mount_ns);

        for (unsigned i = 0; rule_set_has_revalidate(set) && i < set->count; i++)
                if (set->rules[i]->revalidate_ns > longest_ns &&
                    rule_leads_through(set->rules[i], folder))
                        longest_ns = set->rules[i]->revalidate_ns;
        return longest_ns;
}

static size_t named_length(const char *pattern, const char *path)
{
        size_t length = 0;

        for (size_t at = 0; *pattern && !strchr("*?[", *pattern); pattern++, at++) {
                pattern += *pattern == '\\';
                if (*pattern != path[at])
                        return strchr(pattern, '/') ? 0 : length;
                if (*pattern == '/')
                        length = at;
        }
        return length;
}

size_t rule_set_named_length(const struct rule_set *set, const char *path)
{
        size_t longest = 0;

        for (unsigned i = 0; (rule_set_keys(set) & RULE_KEY_PATH) && i < set->count; i++) {
                const struct rule *rule = set->rules[i];

                for (unsigned value = 0; value < rule->value_count; value++) {
                        const char *pattern = rule->values[value].pattern;
                        size_t length = pattern ? named_length(pattern, path) : 0;

                        longest = MAX(longest, length);
                }
        }
        return longest;
}
