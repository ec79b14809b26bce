#include "rule_requests.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json_name.h"
#include "cache/governor.h"
#include "tree_requests.h"

struct edit {
        const struct request *request;
        int (*make)(const struct request *request, const struct rule_set *current,
                    struct rule_set **changed, struct failure *failure);
        struct rule_set *made;
};

/* These two release what they are given if they fail, and take NULL as having failed. */
static json_t *with(json_t *object, const char *key, json_t *value)
{
        if (json_object_set_new(object, key, value) == 0)
                return object;
        json_decref(object);
        return NULL;
}

static json_t *followed_by(json_t *array, json_t *value)
{
        if (json_array_append_new(array, value) == 0)
                return array;
        json_decref(array);
        return NULL;
}

static json_t *describe_rule(const struct rule_set *set, unsigned position)
{
        const struct rule *rule = rule_set_rule(set, position);

        return json_pack("{sIssss%sssb}", "id", (json_int_t)rule_set_id(set, position), "rule",
                         rule_line(rule), "expression", rule_line(rule),
                         rule_expression_bytes(rule), "action", rule_action(rule), "configured",
                         position >= rule_set_added_count(set));
}

static json_t *describe_set(const struct rule_set *set)
{
        json_t *rules = json_array();

        for (unsigned i = 0; i < rule_set_count(set); i++)
                rules = followed_by(rules, describe_rule(set, i));
        return with(json_object(), "rules", rules);
}

int rule_requests_list(struct client *client, json_t **result, struct failure *failure)
{
        struct rule_set *set = governor_rules(client->cache->governor);

        *result = describe_set(set);
        rule_set_release(set);
        return 0;
}

static int run_edit(void *context, const struct rule_set *current, struct rule_set **changed,
                    struct failure *failure)
{
        struct edit *edit = context;
        int error = edit->make(edit->request, current, changed, failure);

        if (error == 0)
                edit->made = rule_set_hold(*changed);
        return error;
}

static int change(struct client *client, struct edit edit, json_t **result, struct failure *failure)
{
        edit.request = &client->request;
        int error = governor_change_rules(client->cache->governor, run_edit, &edit, failure);

        if (error == 0)
                *result = describe_set(edit.made);
        if (error == 0 && client->request.type->run == rule_requests_add)
                *result = with(*result, "id", json_integer(rule_set_last_id(edit.made)));
        rule_set_release(edit.made);
        /* To a client, ENOSPC says that data does not fit in the cache. */
        return error == -ENOSPC ? -EIO : error;
}

static int make_added(const struct request *request, const struct rule_set *current,
                      struct rule_set **changed, struct failure *failure)
{
        struct rule *rule = NULL;
        int error = rule_parse(request->rules.text, NULL, &rule, failure);

        if (error == 0)
                error = rule_set_add(current, rule, request->rules.first, changed, failure);
        rule_release(rule);
        return error;
}

static int make_removed(const struct request *request, const struct rule_set *current,
                        struct rule_set **changed, struct failure *failure)
{
        return rule_set_remove(current, request->rules.id, changed, failure);
}

static int make_imported(const struct request *request, const struct rule_set *current,
                         struct rule_set **changed, struct failure *failure)
{
        return rule_set_import(current, request->rules.text, strlen(request->rules.text),
                               request->rules.append, NULL, changed, failure);
}

int rule_requests_add(struct client *client, json_t **result, struct failure *failure)
{
        return change(client, (struct edit){.make = make_added}, result, failure);
}

int rule_requests_remove(struct client *client, json_t **result, struct failure *failure)
{
        return change(client, (struct edit){.make = make_removed}, result, failure);
}

int rule_requests_import(struct client *client, json_t **result, struct failure *failure)
{
        return change(client, (struct edit){.make = make_imported}, result, failure);
}

static json_t *describe_reason(const struct rule *rule, const struct rule_subject *subject)
{
        AUTO_FREE char *text = NULL;
        size_t length;
        FILE *out = open_memstream(&text, &length);

        if (!out)
                return NULL;
        rule_explain(rule, subject, out);
        return fclose(out) == 0 && text ? json_name(text) : NULL;
}

/* A message for each, since every reason may quote the whole path. */
static void send_tried_rules(struct client *client, const struct rule_set *set,
                             const struct rule_subject *subject)
{
        bool matches = false;

        for (unsigned i = 0; i < rule_set_count(set) && !matches; i++) {
                const struct rule *rule = rule_set_rule(set, i);

                matches = rule_matches(rule, subject);
                client_send(client, "tried",
                            with(with(describe_rule(set, i), "matches", json_boolean(matches)),
                                 "reason", describe_reason(rule, subject)));
        }
}

static json_t *describe_revalidate(int64_t revalidate_ns)
{
        if (revalidate_ns == 0 || revalidate_ns == FOREVER_NS)
                return json_string(revalidate_ns ? "never" : "always");
        return json_sprintf("%.10gs", (double)revalidate_ns / (double)SECOND_NS);
}

int rule_requests_explain(struct client *client, json_t **result, struct failure *failure)
{
        struct cache *cache = client->cache;
        struct attributes attributes;
        char path[PATH_BYTES] = "/";
        int error = tree_requests_look_up(client, path, &attributes, failure);

        if (error < 0)
                return error;
        struct rule_set *set = governor_rules(cache->governor);
        const struct rule_subject subject =
                governor_subject(cache->governor, set, &client->caller, path, &attributes.status,
                                 rule_set_keys(set) & RULE_KEY_PROJID);
        const struct treatment treatment = rule_set_decide(set, &subject);
        bool pinned = governor_is_pinned(cache->governor, path);
        const char *action = treatment.bypass ? "bypass" : "cache";

        send_tried_rules(client, set, &subject);
        *result = json_pack("{sosssosbso}", "path", json_name(path), "action",
                            pinned || treatment.pinned ? "pin" : action, "id",
                            treatment.rule_id ? json_integer(treatment.rule_id) : json_null(),
                            "under_pin", pinned, "revalidate",
                            describe_revalidate(rule_set_revalidate(
                                    set, path, cache->settings->revalidate_ns)));
        rule_set_release(set);
        return 0;
}
