/* What an open or a lookup asks (G3). */
#include "base/cleanup.h"
#include "internal.h"

struct rule_set *governor_rules(struct governor *governor)
{
        AUTO_LOCK(&governor->live_lock);

        return rule_set_hold(governor->rules);
}

struct pin_set *governor_pins(struct governor *governor)
{
        AUTO_LOCK(&governor->live_lock);

        return pin_set_hold(governor->pins);
}

int64_t governor_trust(void *context, const char *path, bool passage)
{
        struct governor *governor = context;
        int64_t trust_ns = governor->cache->settings->revalidate_ns;

        if (!governor->has_revalidate)
                return trust_ns;

        struct rule_set *rules = governor_rules(governor);
        trust_ns = passage ? rule_set_revalidate_passage(rules, path, trust_ns)
                           : rule_set_revalidate(rules, path, trust_ns);
        rule_set_release(rules);
        return trust_ns;
}

struct rule_subject governor_subject(struct governor *governor, const struct rule_set *rules,
                                     const struct caller *caller, const char *path,
                                     const struct stat *status, bool every_key)
{
        struct rule_subject subject = {.path = path,
                                       .uid = caller->uid,
                                       .gid = caller->gid,
                                       .size_bytes = (uint64_t)status->st_size,
                                       .mtime_ns = clock_timespec_ns(status->st_mtim),
                                       .now_ns = clock_wall_ns()};

        if (every_key || rule_set_needs_projid(rules, &subject)) {
                struct caller asker = *caller;

                subject.projid = source_project(governor->cache->source, &asker, path);
                if (!caller->groups_known)
                        caller_clear(&asker);
        }
        return subject;
}

unsigned governor_pin_holders(struct governor *governor, const char *path, uid_t uid)
{
        AUTO_PIN_SET struct pin_set *pins = governor->has_pins ? governor_pins(governor) : NULL;

        return pin_set_holders(pins, path, uid);
}

bool governor_is_pinned(struct governor *governor, const char *path)
{
        return governor_pin_holders(governor, path, 0) != 0;
}

size_t governor_named_length(struct governor *governor, const char *path)
{
        AUTO_PIN_SET struct pin_set *pins = governor->has_pins ? governor_pins(governor) : NULL;
        struct rule_set *rules = governor->has_rules ? governor_rules(governor) : NULL;
        size_t by_pins = pin_set_named_length(pins, path);
        size_t by_rules = rule_set_named_length(rules, path);

        rule_set_release(rules);
        return MAX(by_pins, by_rules);
}

void governor_apply_pins(struct governor *governor, const char *path, struct treatment *treatment)
{
        if (!governor_is_pinned(governor, path))
                return;
        treatment->pinned = true;
        treatment->bypass = false;
        treatment->admit_after = 0;
}

struct treatment governor_decide(struct governor *governor, const struct caller *caller,
                                 const char *path, const struct stat *status)
{
        struct treatment treatment = {0};

        if (governor->has_rules) {
                struct rule_set *rules = governor_rules(governor);
                struct rule_subject subject =
                        governor_subject(governor, rules, caller, path, status, false);

                treatment = rule_set_decide(rules, &subject);
                rule_set_release(rules);
        }
        governor_apply_pins(governor, path, &treatment);
        return treatment;
}

struct copy *governor_attach(struct governor *governor, struct caller *caller, const char *path,
                             const struct stat *status, enum attach_reason reason)
{
        struct copy_request request = {.version = version_of(status),
                                       .path = path,
                                       .caller = caller,
                                       .is_open = reason == ATTACH_OPEN};

        /* A decision from before a change could undo what its reclassification has just done. */
        for (;;) {
                unsigned generation = governor->generation;
                bool has_pinned = request.treatment.pinned;

                request.treatment = governor_decide(governor, caller, path, status);
                /* Attaching again never unpins. */
                if (has_pinned && !request.treatment.pinned)
                        governor_review_later(governor);
                if (reason == ATTACH_PRELOAD)
                        request.treatment.admit_after = 0;

                struct copy *copy = copies_attach(governor->cache->copies, &request);
                if (generation == governor->generation)
                        return copy;
                copy_unref(copy);
                request.is_open = false;
        }
}
