/* Keeps the lane whose item goes next on top of each heap (V2). */
#include <errno.h>
#include <stdlib.h>

#include "eviction_internal.h"

int lanes_reserve(struct lanes *lanes, uint32_t count)
{
        if (lanes->count + count <= lanes->capacity)
                return 0;

        uint32_t capacity = 2 * (lanes->count + count);
        struct lane **at = (struct lane **)reallocarray((void *)lanes->at, capacity, sizeof(*at));

        if (!at)
                return -ENOMEM;
        lanes->at = at;
        lanes->capacity = capacity;
        return 0;
}

bool lane_goes_before(const struct lane *lane, const struct lane *other)
{
        const struct eviction_item *item = lane_oldest(lane);
        const struct eviction_item *rival = lane_oldest(other);

        if (!item || !rival)
                return item != NULL;
        if (item->read_ms && rival->read_ms && lane->priority != other->priority)
                return lane->priority < other->priority;
        return item->read_ms < rival->read_ms;
}

static struct lanes *heap_of(const struct lane *lane, enum heap_kind kind)
{
        return kind == HEAP_OF_DISK ? &lane->group->eviction->heaps[lane->disk]
                                    : &lane->group->rule->heap;
}

static void put(struct lane *lane, enum heap_kind kind, uint32_t place)
{
        heap_of(lane, kind)->at[place] = lane;
        lane->places[kind] = place;
}

static void sift(struct lane *lane, enum heap_kind kind)
{
        const struct lanes *heap = heap_of(lane, kind);
        uint32_t place = lane->places[kind];

        for (; place > 0 && lane_goes_before(lane, heap->at[(place - 1) / 2]);
             place = (place - 1) / 2)
                put(heap->at[(place - 1) / 2], kind, place);
        for (uint32_t child; (child = 2 * place + 1) < heap->count; place = child) {
                if (child + 1 < heap->count &&
                    lane_goes_before(heap->at[child + 1], heap->at[child]))
                        child++;
                if (!lane_goes_before(heap->at[child], lane))
                        break;
                put(heap->at[child], kind, place);
        }
        put(lane, kind, place);
}

void lane_enter_heaps(struct lane *lane)
{
        for (enum heap_kind kind = 0; kind < HEAP_KINDS; kind++)
                put(lane, kind, heap_of(lane, kind)->count++);
}

void lane_settle(struct lane *lane)
{
        if (lane->group->pinned)
                return;
        lane->priority = lane->group->rule->terms.priority;
        for (enum heap_kind kind = 0; kind < HEAP_KINDS; kind++)
                sift(lane, kind);
}
