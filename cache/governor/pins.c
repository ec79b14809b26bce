/* Changes to the pins. Each builds the next set whole, so it cannot fail half way. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "base/units.h"
#include "internal.h"

/* Beyond this many released trees, one pass over everything is cheaper than one for each. */
#define MAX_SEPARATE_PASSES 8

typedef bool pin_test(const void *context, const struct ledger_pin *pin);

static int out_of_memory(struct failure *failure)
{
        return failure_set(failure, -ENOMEM, "the daemon is out of memory; try again");
}

/* Swaps *pins with the live set. */
static void publish(struct governor *governor, struct pin_set **pins)
{
        struct pin_set *before = governor->pins;

        pthread_mutex_lock(&governor->live_lock);
        governor->pins = *pins;
        governor->has_pins = (*pins)->count > 0;
        governor->generation++;
        pthread_mutex_unlock(&governor->live_lock);
        *pins = before;

        AUTO_LOCK(&governor->timer_lock);
        governor->pins_changed = true;
        pthread_cond_signal(&governor->timer_woken);
}

static int add_row(void *set, const struct ledger_pin *row)
{
        return pin_set_add(set, row);
}

int pins_load(struct governor *governor)
{
        AUTO_PIN_SET struct pin_set *pins = pin_set_create();
        int result = pins ? ledger_load_pins(governor->ledger, add_row, pins) : -ENOMEM;

        if (result == 0)
                publish(governor, &pins);
        return result;
}

/* NULL without memory. */
static struct pin_set *copy_without(const struct pin_set *pins, pin_test *goes, const void *context)
{
        AUTO_PIN_SET struct pin_set *rest = pin_set_create();

        for (size_t i = 0; rest && i < pins->count; i++)
                if (!goes(context, &pins->pins[i]->row) && pin_set_add_pin(rest, pins->pins[i]) < 0)
                        return NULL;
        return take_pointer(&rest);
}

static bool has_same_name(const void *context, const struct ledger_pin *pin)
{
        const struct pin *named = context;
        const struct ledger_pin *other = &named->row;

        return pin_selects_alike(named, CONTAINER_OF(pin, struct pin, row)) &&
               pin->owner_uid == other->owner_uid && strcmp(pin->path, other->path) == 0 &&
               strcmp(pin->job ? pin->job : "", other->job ? other->job : "") == 0;
}

static int check_count(const struct pin_set *others, uid_t uid, struct failure *failure)
{
        size_t own = 0;

        for (size_t i = 0; i < others->count; i++)
                own += others->pins[i]->row.owner_uid == uid;
        if (own >= PINS_MAX_PER_USER && !governor_is_master(uid))
                return failure_set(failure, -E2BIG,
                                   "a user may have %d pins; unpin some, or pin their folder",
                                   PINS_MAX_PER_USER);
        if (others->count >= PINS_MAX_COUNT)
                return failure_set(failure, -E2BIG,
                                   "a mount may have %d pins; unpin some, or pin their folder",
                                   PINS_MAX_COUNT);
        return 0;
}

static int check_room(struct governor *governor, const struct ledger_pin *pin,
                      uint64_t others_bytes, uint64_t all_bytes, struct failure *failure)
{
        uint64_t room_bytes = copies_pin_capacity_bytes(governor->cache->copies);

        if (all_bytes <= room_bytes || all_bytes <= others_bytes)
                return 0;
        /* Pins within the new one are part of its own size. */
        uint64_t beside_bytes = all_bytes - MIN(pin->reserved_bytes, all_bytes);
        return failure_set(failure, -ENOSPC,
                           "does not fit: it needs %s and the cache has %s left for pins; pin "
                           "less, unpin something, or mount with a larger --size",
                           units_size(pin->reserved_bytes).text,
                           units_size(room_bytes - MIN(beside_bytes, room_bytes)).text);
}

int governor_pin(struct governor *governor, const struct ledger_pin *pin, struct failure *failure)
{
        AUTO_PIN_SET struct pin_set *alone = pin_set_create();

        if (!alone || pin_set_add(alone, pin) < 0)
                return out_of_memory(failure);

        AUTO_LOCK(&governor->change_lock);
        const struct pin *added = alone->pins[0];
        const struct pin_set *live = governor->pins;
        AUTO_PIN_SET struct pin_set *pins = copy_without(live, has_same_name, added);

        if (!pins)
                return out_of_memory(failure);

        int result = check_count(pins, pin->owner_uid, failure);
        if (result < 0)
                return result;
        if (pin_set_add_pin(pins, added) < 0)
                return out_of_memory(failure);

        struct ledger_pin *row = &pins->pins[pins->count - 1]->row;
        uint64_t renewed_id = 0;
        row->id = 0;
        for (size_t i = 0; i < live->count; i++)
                if (has_same_name(added, &live->pins[i]->row))
                        renewed_id = live->pins[i]->row.id;
        result = check_room(governor, row, pin_set_reserved_bytes(live),
                            pin_set_reserved_bytes(pins), failure);
        if (result < 0)
                return result;

        reclassify_mark(governor);
        row->files = pin->files;
        result =
                ledger_change_pins(governor->ledger, row, 1, &renewed_id, renewed_id != 0, failure);
        row->files = NULL;
        if (result == 0) {
                publish(governor, &pins);
                reclassify_tree(governor, pin_scope(added));
        }
        reclassify_finish(governor);
        return result;
}

/* Returns how many went. With `regardless`, they go even if no disk records it. */
static int remove_pins(struct governor *governor, pin_test *goes, const void *context,
                       bool regardless, struct failure *failure)
{
        const struct pin_set *before = governor->pins;
        AUTO_PIN_SET struct pin_set *pins = copy_without(before, goes, context);
        AUTO_FREE uint64_t *ids = calloc(before->count + 1, sizeof(*ids));
        size_t count = 0;

        if (!pins || !ids)
                return out_of_memory(failure);
        for (size_t i = 0; i < before->count; i++)
                if (goes(context, &before->pins[i]->row))
                        ids[count++] = before->pins[i]->row.id;
        if (count == 0)
                return 0;

        reclassify_mark(governor);
        int result = ledger_change_pins(governor->ledger, NULL, 0, ids, count, failure);
        if (result == 0 || regardless) {
                publish(governor, &pins);
                if (count > MAX_SEPARATE_PASSES)
                        reclassify_tree(governor, "/");
                for (size_t i = 0; count <= MAX_SEPARATE_PASSES && i < before->count; i++)
                        if (goes(context, &before->pins[i]->row))
                                reclassify_tree(governor, pin_scope(before->pins[i]));
        }
        reclassify_finish(governor);
        return result < 0 ? result : (int)count;
}

bool pin_filter_matches(const struct pin_filter *filter, const struct ledger_pin *pin)
{
        return path_is_within(pin->path, filter->tree) &&
               (!filter->job || (pin->job && strcmp(pin->job, filter->job) == 0)) &&
               (pin->owner_uid == filter->uid || governor_is_master(filter->uid));
}

static bool is_selected(const void *filter, const struct ledger_pin *pin)
{
        return pin_filter_matches(filter, pin);
}

int governor_unpin(struct governor *governor, const struct pin_filter *filter,
                   struct failure *failure)
{
        AUTO_LOCK(&governor->change_lock);

        return remove_pins(governor, is_selected, filter, false, failure);
}

static bool has_ended(const void *now_ns, const struct ledger_pin *pin)
{
        return pin->lease_end_ns && pin->lease_end_ns <= *(const int64_t *)now_ns;
}

static int64_t first_lease_end_ns(const struct pin_set *pins)
{
        int64_t end_ns = FOREVER_NS;

        for (size_t i = 0; i < pins->count; i++)
                if (pins->pins[i]->row.lease_end_ns)
                        end_ns = MIN(end_ns, pins->pins[i]->row.lease_end_ns);
        return end_ns;
}

int64_t pins_end_leases(struct governor *governor)
{
        int64_t now_ns = clock_wall_ns();
        struct failure failure;

        /* A lease that stays in the ledger has ended there too. */
        if (first_lease_end_ns(governor->pins) <= now_ns &&
            remove_pins(governor, has_ended, &now_ns, true, &failure) < 0) {
                log_warning("ending a lease: %s", failure.text);
                return now_ns + SECOND_NS;
        }
        return first_lease_end_ns(governor->pins);
}

int governor_visit_pins(struct governor *governor,
                        int (*visit)(void *context, const struct ledger_pin *pin), void *context)
{
        AUTO_PIN_SET struct pin_set *pins = governor_pins(governor);
        int result = 0;

        for (size_t i = 0; result == 0 && i < pins->count; i++)
                result = visit(context, &pins->pins[i]->row);
        return result;
}

uint64_t governor_reserved_bytes(struct governor *governor)
{
        AUTO_PIN_SET struct pin_set *pins = governor_pins(governor);

        return pin_set_reserved_bytes(pins);
}
