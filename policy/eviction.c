/* The order of the items (V1), and the admission rule. */
#include "eviction_internal.h"

/* Idle data stops giving way while it is read again a quarter as often as it leaves: the job that
 * had paused is back. The allowance is for files that the next job shares with the last. */
#define REVIVAL_WEIGHT 4
#define REVIVAL_ALLOWANCE_SHARE 16

static struct lane *lane_of(const struct eviction *eviction, const struct eviction_item *item)
{
        return eviction->lanes.at[item->lane - 1];
}

bool eviction_holds(const struct eviction_item *item)
{
        return item->lane != 0;
}

static void link_item(struct lane *lane, struct eviction_item *item)
{
        uint64_t oldest_ms = lane->ends.newer->read_ms;
        uint64_t newest_ms = lane->ends.older->read_ms;
        uint64_t read_ms = item->read_ms;
        bool is_old = read_ms == 0 || (read_ms < newest_ms && 2 * read_ms <= oldest_ms + newest_ms);
        struct eviction_item *older = is_old ? &lane->ends : lane->ends.older;

        item->older = older;
        item->newer = older->newer;
        older->newer->older = item;
        older->newer = item;
        if (older == &lane->ends)
                lane_settle(lane);
}

static void unlink_item(struct lane *lane, struct eviction_item *item)
{
        if (!item->newer)
                return;
        item->older->newer = item->newer;
        item->newer->older = item->older;
        if (item->older == &lane->ends)
                lane_settle(lane);
        item->older = NULL;
        item->newer = NULL;
}

static void count_item(struct eviction_group *group, int64_t count, uint64_t size_bytes)
{
        int64_t bytes = count * (int64_t)size_bytes;

        eviction_expect(group, bytes);
        group->bytes += (uint64_t)bytes;
        group->item_count += (uint64_t)count;
        group->eviction->item_count += (uint64_t)count;
        if (group->pinned)
                group->eviction->pinned_bytes += (uint64_t)bytes;
}

void eviction_note_activity(struct eviction_group *group, uint64_t now_ms)
{
        group->eviction->changes++;
        if (now_ms >= group->active_ms + EVICTION_IDLE_MS) {
                group->idle_until_ms = group->active_ms;
                group->revived_count = 0;
                group->departed_count = 0;
        }
        if (now_ms > group->active_ms)
                group->active_ms = now_ms;
}

static void join(struct lane *lane, struct eviction_item *item, uint64_t bytes)
{
        item->lane = lane->ends.lane;
        count_item(lane->group, 1, bytes);
        if (item->read_ms > lane->group->active_ms)
                lane->group->active_ms = item->read_ms;
}

void eviction_add(struct eviction_group *group, unsigned disk, struct eviction_item *item,
                  uint64_t bytes, uint64_t read_ms)
{
        item->read_ms = read_ms;
        join(&group->lanes[disk], item, bytes);
        link_item(&group->lanes[disk], item);
}

void eviction_remove(struct eviction *eviction, struct eviction_item *item, uint64_t bytes)
{
        if (!eviction_holds(item))
                return;

        struct lane *lane = lane_of(eviction, item);

        lane->group->departed_count += item->read_ms <= lane->group->idle_until_ms;
        unlink_item(lane, item);
        count_item(lane->group, -1, bytes);
        *item = (struct eviction_item){0};
}

void eviction_move(struct eviction_group *group, struct eviction_item *item, uint64_t bytes)
{
        if (!eviction_holds(item))
                return;

        struct lane *from = lane_of(group->eviction, item);
        bool is_held = !item->newer;

        if (from->group == group)
                return;
        unlink_item(from, item);
        count_item(from->group, -1, bytes);
        join(&group->lanes[from->disk], item, bytes);
        if (!is_held)
                link_item(&group->lanes[from->disk], item);
}

/* Returns the item's lane, which it has left. */
static struct lane *take_as_read(struct eviction *eviction, struct eviction_item *item,
                                 uint64_t now_ms)
{
        struct lane *lane = lane_of(eviction, item);

        eviction_note_activity(lane->group, now_ms);
        /* Neither a further piece of the same read nor the end of a hold is another hit. */
        if (item->newer && item->newer != &lane->ends)
                trend_note_hit(eviction, now_ms);
        lane->group->revived_count += item->read_ms <= lane->group->idle_until_ms;
        unlink_item(lane, item);
        item->read_ms = now_ms;
        return lane;
}

void eviction_read(struct eviction *eviction, struct eviction_item *item, uint64_t now_ms)
{
        if (item->newer)
                eviction_let_go(eviction, item, now_ms);
}

void eviction_hold(struct eviction *eviction, struct eviction_item *item, uint64_t now_ms)
{
        if (eviction_holds(item))
                take_as_read(eviction, item, now_ms);
}

void eviction_let_go(struct eviction *eviction, struct eviction_item *item, uint64_t now_ms)
{
        if (eviction_holds(item))
                link_item(take_as_read(eviction, item, now_ms), item);
}

void eviction_release(struct eviction *eviction, struct eviction_item *item)
{
        if (!eviction_holds(item) || !item->newer)
                return;
        unlink_item(lane_of(eviction, item), item);
        eviction->changes++;
        item->read_ms = 0;
        link_item(lane_of(eviction, item), item);
}

void eviction_backdate(struct eviction *eviction, struct eviction_item *item, uint64_t read_ms)
{
        if (!item->newer || read_ms >= item->read_ms)
                return;

        struct lane *lane = lane_of(eviction, item);
        struct eviction_group *group = lane->group;

        if (read_ms > group->recalled_ms) {
                group->recalled_ms = read_ms;
                group->idle_until_ms = item->read_ms - read_ms >= EVICTION_IDLE_MS ? read_ms : 0;
        }
        unlink_item(lane, item);
        item->read_ms = read_ms;
        link_item(lane, item);
}

uint64_t eviction_changes(const struct eviction *eviction)
{
        return eviction->changes;
}

bool eviction_precedes(const struct eviction *eviction, const struct eviction_item *item,
                       const struct eviction_item *other)
{
        return lane_goes_before(lane_of(eviction, item), lane_of(eviction, other));
}

struct eviction_item *eviction_next_victim(struct eviction *eviction, unsigned disk)
{
        return lane_oldest(eviction->heaps[disk].at[0]);
}

static bool is_idle(const struct eviction *eviction, const struct eviction_item *item,
                    uint64_t now_ms)
{
        const struct eviction_group *group = lane_of(eviction, item)->group;

        if (now_ms >= group->active_ms + EVICTION_IDLE_MS)
                return true;
        return item->read_ms <= group->idle_until_ms &&
               group->revived_count * REVIVAL_WEIGHT <=
                       group->departed_count + group->item_count / REVIVAL_ALLOWANCE_SHARE;
}

bool eviction_gives_way(const struct eviction_item *victim,
                        const struct eviction_newcomer *newcomer)
{
        struct eviction *eviction = newcomer->group->eviction;
        int priority = newcomer->group->rule->terms.priority;
        int victim_priority = lane_of(eviction, victim)->priority;

        if (victim->read_ms == 0 || newcomer->group->pinned)
                return true;
        if (priority != victim_priority)
                return priority > victim_priority;
        return newcomer->wanted_since_ms > victim->read_ms ||
               is_idle(eviction, victim, newcomer->now_ms);
}
