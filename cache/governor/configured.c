/* The rules from the configuration. They are stored like the others, so that each keeps its id. */
#include <errno.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "internal.h"

static bool has_same_ids(const struct rule_set *a, const struct rule_set *b)
{
        if (rule_set_count(a) != rule_set_count(b))
                return false;
        for (unsigned i = 0; i < rule_set_count(a); i++)
                if (rule_set_id(a, i) != rule_set_id(b, i))
                        return false;
        return true;
}

int governor_configure(struct governor *governor, struct failure *failure)
{
        const struct settings *settings = governor->cache->settings;
        struct rule_set *rules = NULL;
        struct failure cause;
        AUTO_LOCK(&governor->change_lock);

        if (!settings->rules[0] &&
            rule_set_added_count(governor->rules) == rule_set_count(governor->rules))
                return 0;
        int result = rule_set_configure(governor->rules, settings->rules, &rules, &cause);
        if (result < 0)
                return failure_set(failure, result,
                                   "the rules of %s cannot join those that were added: %s",
                                   settings->config, cause.text);
        if (!has_same_ids(governor->rules, rules)) {
                reclassify_mark(governor);
                governor->unfinished = true;
                /* They hold without a disk, since the next worker is given them again. */
                if (ledger_save_configured(governor->ledger, rules, &cause) < 0)
                        log_debug("the configured rules are not stored: %s", cause.text);
                rules = governor_publish_rules(governor, rules);
        }
        rule_set_release(rules);
        return 0;
}
