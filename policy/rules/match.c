#include <inttypes.h>

#include "base/clock.h"
#include "base/path.h"
#include "glob.h"
#include "rule.h"

static uint64_t number_of(const struct rule_subject *subject, enum rule_key key)
{
        switch (key) {
        case RULE_KEY_UID:
                return subject->uid;
        case RULE_KEY_GID:
                return subject->gid;
        case RULE_KEY_PROJID:
                return subject->projid;
        case RULE_KEY_SIZE:
                return subject->size_bytes;
        default:
                /* The source's clock may be ahead of ours. */
                return subject->mtime_ns < subject->now_ns
                               ? (uint64_t)subject->now_ns - (uint64_t)subject->mtime_ns
                               : 0;
        }
}

static const char *text_of(const struct rule_subject *subject, enum rule_key key)
{
        return key == RULE_KEY_PATH ? subject->path : path_name(subject->path);
}

static bool value_holds(const struct condition *condition, const struct value *value,
                        const struct rule_subject *subject)
{
        if (value->pattern)
                return glob_matches(value->pattern, text_of(subject, condition->key));

        uint64_t number = number_of(subject, condition->key);
        if (condition->relation == '=')
                return number == value->number;
        return condition->relation == '<' ? number < value->number : number > value->number;
}

static bool holds(const struct condition *condition, const struct rule_subject *subject)
{
        for (unsigned i = 0; i < condition->value_count; i++)
                if (value_holds(condition, &condition->values[i], subject))
                        return true;
        return false;
}

enum verdict rule_judge(const struct rule *rule, const struct rule_subject *subject,
                        unsigned known_keys)
{
        enum verdict best = VERDICT_NO, alternative = VERDICT_YES;

        for (unsigned i = 0; i < rule->condition_count && best != VERDICT_YES; i++) {
                const struct condition *condition = &rule->conditions[i];

                if (!(condition->key & known_keys))
                        alternative = MIN(alternative, VERDICT_UNKNOWN);
                else if (alternative != VERDICT_NO && !holds(condition, subject))
                        alternative = VERDICT_NO;
                if (condition->ends_alternative) {
                        best = MAX(best, alternative);
                        alternative = VERDICT_YES;
                }
        }
        return best;
}

unsigned rule_keys(const struct rule *rule)
{
        return rule->keys;
}

bool rule_matches(const struct rule *rule, const struct rule_subject *subject)
{
        return rule_judge(rule, subject, rule->keys) == VERDICT_YES;
}

bool rule_leads_through(const struct rule *rule, const char *folder)
{
        for (unsigned i = 0; i < rule->value_count; i++)
                if (glob_leads_through(rule->values[i].pattern, folder))
                        return true;
        return false;
}

static void explain_condition(const struct condition *condition, const struct rule_subject *subject,
                              FILE *out)
{
        enum rule_key key = condition->key;

        fprintf(out, "%s ", key == RULE_KEY_MTIME ? "age" : key_name(key));
        if (key & GLOB_KEYS)
                fputs(text_of(subject, key), out);
        else if (key == RULE_KEY_SIZE)
                print_size(subject->size_bytes, out);
        else if (key == RULE_KEY_MTIME)
                print_time(number_of(subject, key) / SECOND_NS * SECOND_NS, out);
        else
                fprintf(out, "%" PRIu64, number_of(subject, key));
        fputs(holds(condition, subject) ? " meets " : " fails ", out);
        print_condition(condition, out);
}

void rule_explain(const struct rule *rule, const struct rule_subject *subject, FILE *out)
{
        const struct condition *end = rule->conditions + rule->condition_count;
        bool matches = rule_matches(rule, subject);

        for (const struct condition *first = rule->conditions, *last; first < end;
             first = last + 1) {
                const struct condition *failed = NULL;

                for (last = first;; last++) {
                        if (!failed && !holds(last, subject))
                                failed = last;
                        if (last->ends_alternative)
                                break;
                }
                if (!failed) {
                        for (; first <= last; first++) {
                                explain_condition(first, subject, out);
                                fputs(first < last ? ", " : "", out);
                        }
                        return;
                }
                if (!matches) {
                        explain_condition(failed, subject, out);
                        fputs(last + 1 < end ? "; " : "", out);
                }
        }
}
