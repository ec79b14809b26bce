/* The groups, and what counts against their quotas. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "eviction_internal.h"

#define MAX_LANES ((1U << 20) - 1)

static uint64_t hash_of(uint32_t rule_id, uint32_t user, bool pinned)
{
        return hash_number((uint64_t)rule_id << 32 | user) + pinned;
}

static struct eviction_group *find(struct eviction *eviction, uint32_t rule_id, uint32_t user,
                                   bool pinned)
{
        for (struct table_entry *entry =
                     table_find(&eviction->groups, hash_of(rule_id, user, pinned));
             entry; entry = table_find_next(entry)) {
                struct eviction_group *group = CONTAINER_OF(entry, struct eviction_group, entry);

                if (group->rule->terms.rule_id == rule_id && group->user == user &&
                    group->pinned == pinned)
                        return group;
        }
        return NULL;
}

static bool reserve_places(struct eviction *eviction, struct rule_share *rule)
{
        if (eviction->lanes.count + eviction->disk_count > MAX_LANES ||
            lanes_reserve(&eviction->lanes, eviction->disk_count) < 0)
                return false;
        for (unsigned disk = 0; disk < eviction->disk_count; disk++)
                if (lanes_reserve(&eviction->heaps[disk], 1) < 0)
                        return false;
        return lanes_reserve(&rule->heap, eviction->disk_count) == 0;
}

/* A group with a twin is the pinned one. */
static struct eviction_group *obtain(struct eviction *eviction, struct rule_share *rule,
                                     uint32_t user, struct eviction_group *twin)
{
        bool pinned = twin != NULL;
        struct eviction_group *group = find(eviction, rule->terms.rule_id, user, pinned);

        if (group)
                return group;
        group = calloc(1, sizeof(*group) + eviction->disk_count * sizeof(struct lane));
        if (!group || !reserve_places(eviction, rule)) {
                free(group);
                return NULL;
        }
        group->eviction = eviction;
        group->rule = rule;
        group->twin = pinned ? twin : group;
        group->user = user;
        group->pinned = pinned;
        for (unsigned disk = 0; disk < eviction->disk_count; disk++) {
                struct lane *lane = &group->lanes[disk];

                eviction->lanes.at[eviction->lanes.count++] = lane;
                lane->ends = (struct eviction_item){&lane->ends, &lane->ends, 0,
                                                    eviction->lanes.count & MAX_LANES};
                lane->group = group;
                lane->disk = disk;
                if (!pinned)
                        lane_enter_heaps(lane);
        }
        table_insert(&eviction->groups, &group->entry, hash_of(rule->terms.rule_id, user, pinned));
        return group;
}

static struct rule_share *obtain_rule(struct eviction *eviction, uint32_t rule_id)
{
        struct eviction_group *owner = find(eviction, rule_id, 0, false);

        if (owner)
                return owner->rule;

        AUTO_FREE struct rule_share *rule = calloc(1, sizeof(*rule));

        if (!rule)
                return NULL;
        rule->terms.rule_id = rule_id;
        return obtain(eviction, rule, 0, NULL) ? take_pointer(&rule) : NULL;
}

static void set_terms(struct eviction *eviction, struct rule_share *rule,
                      const struct treatment *treatment)
{
        rule->terms.quota_bytes = treatment->quota_bytes;
        rule->terms.user_quota_bytes = treatment->user_quota_bytes;
        rule->terms.expire_ns = treatment->expire_ns;
        if (rule->terms.priority == treatment->priority)
                return;
        rule->terms.priority = treatment->priority;
        for (uint32_t i = 0; i < eviction->lanes.count; i++)
                if (eviction->lanes.at[i]->group->rule == rule)
                        lane_settle(eviction->lanes.at[i]);
}

struct eviction_group *eviction_group(struct eviction *eviction, const struct treatment *treatment,
                                      uint32_t user)
{
        struct rule_share *rule = obtain_rule(eviction, treatment->rule_id);

        if (!rule)
                return NULL;
        set_terms(eviction, rule, treatment);

        struct eviction_group *group = obtain(eviction, rule, user, NULL);

        return group && treatment->pinned ? obtain(eviction, rule, user, group) : group;
}

struct eviction_group *eviction_default_group(struct eviction *eviction)
{
        return eviction->lanes.at[0]->group;
}

struct eviction_group *eviction_next_group(struct eviction *eviction, struct eviction_group *group)
{
        uint32_t next = group ? group->lanes[eviction->disk_count - 1].ends.lane : 0;

        return next < eviction->lanes.count ? eviction->lanes.at[next]->group : NULL;
}

void *eviction_owner(const struct eviction_group *group)
{
        return group->eviction->owner;
}

struct eviction *eviction_create(unsigned disk_count, void *owner)
{
        struct eviction *eviction =
                calloc(1, sizeof(*eviction) + disk_count * sizeof(struct lanes));

        if (!eviction)
                return NULL;
        eviction->owner = owner;
        eviction->disk_count = disk_count;
        if (!obtain_rule(eviction, 0)) {
                eviction_destroy(eviction);
                return NULL;
        }
        return eviction;
}

void eviction_destroy(struct eviction *eviction)
{
        if (!eviction)
                return;
        for (uint32_t i = 0; i < eviction->lanes.count; i += eviction->disk_count) {
                struct eviction_group *group = eviction->lanes.at[i]->group;

                if (group->user == 0 && !group->pinned) {
                        free((void *)group->rule->heap.at);
                        free(group->rule);
                }
                free(group);
        }
        for (unsigned disk = 0; disk < eviction->disk_count; disk++)
                free((void *)eviction->heaps[disk].at);
        table_clear(&eviction->groups);
        free((void *)eviction->lanes.at);
        free(eviction->history.entries);
        free(eviction);
}

struct eviction_account eviction_account(const struct eviction_group *group)
{
        struct eviction_account account = {group->rule->terms, group->user, group->bytes,
                                           group->twin->user_bytes, group->rule->bytes};

        account.treatment.pinned = group->pinned;
        return account;
}

uint64_t eviction_pinned_bytes(const struct eviction *eviction)
{
        return eviction->pinned_bytes;
}

void eviction_expect(struct eviction_group *group, int64_t bytes)
{
        group->twin->user_bytes += (uint64_t)bytes;
        group->rule->bytes += (uint64_t)bytes;
}

static bool exceeds_user_quota(const struct eviction_group *group, uint64_t bytes)
{
        uint64_t quota_bytes = group->rule->terms.user_quota_bytes;

        return quota_bytes && group->twin->user_bytes + bytes > quota_bytes;
}

bool eviction_exceeds_quota(const struct eviction_group *group, uint64_t bytes)
{
        uint64_t quota_bytes = group->rule->terms.quota_bytes;

        return exceeds_user_quota(group, bytes) ||
               (quota_bytes && group->rule->bytes + bytes > quota_bytes);
}

struct eviction_item *eviction_oldest(struct eviction_group *group)
{
        struct eviction_item *oldest = NULL;

        for (unsigned disk = 0; disk < group->eviction->disk_count; disk++) {
                struct eviction_item *item = lane_oldest(&group->lanes[disk]);

                if (item && (!oldest || item->read_ms < oldest->read_ms))
                        oldest = item;
        }
        return oldest;
}

struct eviction_item *eviction_quota_victim(struct eviction_group *group, uint64_t bytes)
{
        if (exceeds_user_quota(group, bytes))
                return eviction_oldest(group->twin);
        return eviction_exceeds_quota(group, bytes) ? lane_oldest(group->rule->heap.at[0]) : NULL;
}
