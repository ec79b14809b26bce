/* R1: the granted reservations fit together, so no preload needs another's files to give way. */
#include "cache/reservation.h"

#include "internal.h"

#define LOAD_POLL_NS (20 * MILLISECOND_NS)

static uint64_t less(uint64_t bytes, uint64_t taken_bytes)
{
        return bytes - MIN(bytes, taken_bytes);
}

static uint64_t quota_room_bytes(struct copies *copies, uid_t user, const struct demand *demand)
{
        const struct treatment *terms = &demand->treatment;
        uint64_t rule_bytes = 0, user_bytes = 0, room_bytes = UINT64_MAX;

        for (struct eviction_group *group = NULL;
             (group = eviction_next_group(copies->order, group));) {
                struct eviction_account account = eviction_account(group);

                if (!account.treatment.pinned || account.treatment.rule_id != terms->rule_id)
                        continue;
                rule_bytes += account.bytes;
                user_bytes += account.user == user ? account.bytes : 0;
        }
        if (terms->quota_bytes)
                room_bytes = less(terms->quota_bytes, less(rule_bytes, demand->pinned_bytes));
        if (terms->user_quota_bytes)
                room_bytes = MIN(room_bytes, less(terms->user_quota_bytes,
                                                  less(user_bytes, demand->pinned_bytes)));
        return room_bytes;
}

/* What the weakest of the files that are to be fetched cannot displace, its own set aside. */
static uint64_t outranking_bytes(struct copies *copies, const struct reservation *reservation)
{
        const struct demand *demands = reservation->demands;
        uint64_t bytes = 0;
        int priority = INT_MAX;

        for (unsigned i = 0; i < reservation->demand_count; i++)
                if (demands[i].missing_bytes > 0 && !demands[i].treatment.pinned)
                        priority = MIN(priority, demands[i].treatment.priority);
        for (struct eviction_group *group = NULL;
             (group = eviction_next_group(copies->order, group));) {
                struct eviction_account account = eviction_account(group);

                if (!account.treatment.pinned && account.treatment.priority > priority)
                        bytes += account.bytes;
        }
        for (unsigned i = 0; i < reservation->demand_count; i++)
                if (demands[i].treatment.priority > priority)
                        bytes = less(bytes, demands[i].bytes - demands[i].missing_bytes -
                                                    demands[i].pinned_bytes);
        return bytes;
}

static uint64_t taken_bytes(struct copies *copies, const struct reservation *reservation)
{
        uint64_t pinned_bytes = eviction_pinned_bytes(copies->order), bytes;
        const struct reservation *other, *earlier;

        for (unsigned i = 0; i < reservation->demand_count; i++)
                pinned_bytes = less(pinned_bytes, reservation->demands[i].pinned_bytes);
        bytes = MAX(pinned_bytes, reservation->other_pins_bytes);
        LIST_FOREACH (other, &copies->reservations, link) {
                earlier = LIST_FIRST(&copies->reservations);
                while (earlier->identity != other->identity)
                        earlier = LIST_NEXT(earlier, link);
                /* One that pins is among the pins. */
                if (earlier == other && other->identity != reservation->identity && !other->pinning)
                        bytes += MIN(other->bytes, other->room_bytes);
        }
        return bytes + (reservation->pinning ? 0 : outranking_bytes(copies, reservation));
}

int reservation_begin(struct copies *copies, struct reservation *reservation)
{
        uint64_t capacity_bytes = copies_pin_capacity_bytes(copies), missing_bytes = 0;
        AUTO_LOCK(&copies->mutex);

        /* Until the load has ended, pinned data may not show. */
        for (int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS; copies->loading_count > 0;)
                if (!copies_wait(copies, MIN(deadline_ns, clock_monotonic_ns() + LOAD_POLL_NS)) &&
                    clock_monotonic_ns() >= deadline_ns)
                        break;
        reservation->room_bytes = less(capacity_bytes, taken_bytes(copies, reservation));
        for (unsigned i = 0; i < reservation->demand_count; i++) {
                struct demand *demand = &reservation->demands[i];

                demand->quota_room_bytes = quota_room_bytes(copies, reservation->user, demand);
                missing_bytes += demand->missing_bytes;
                if ((demand->missing_bytes > 0 || reservation->pinning) &&
                    demand->bytes > demand->quota_room_bytes)
                        reservation->over_quota = demand;
        }

        bool fits = !reservation->over_quota && (reservation->bytes <= reservation->room_bytes ||
                                                 (missing_bytes == 0 && !reservation->pinning));
        reservation->granted = fits || reservation->partial;
        if (reservation->granted)
                LIST_INSERT_HEAD(&copies->reservations, reservation, link);
        return fits ? 0 : -ENOSPC;
}

void reservation_end(struct copies *copies, struct reservation *reservation)
{
        AUTO_LOCK(&copies->mutex);

        if (reservation->granted)
                LIST_REMOVE(reservation, link);
        reservation->granted = false;
}

bool copy_keep(struct copy *copy)
{
        AUTO_LOCK(&copies_of(copy)->mutex);

        if (copy->keeps == MAX_KEEPS)
                return false;
        if (copy->keeps++ == 0 && copy->loans == 0)
                order_apply(copy, eviction_hold);
        return true;
}

void copies_let_go(struct copies *copies, uint64_t inode)
{
        AUTO_LOCK(&copies->mutex);
        struct copy *copy = index_find(copies, inode);

        if (copy && copy->keeps > 0 && --copy->keeps == 0 && copy->loans == 0)
                order_apply(copy, eviction_let_go);
}
