/* Keeps the eviction order in step with the extents (E6). */
#include "internal.h"

uint64_t order_now_ms(void)
{
        return (uint64_t)MAX(clock_wall_ns() / MILLISECOND_NS, 1);
}

void order_add(struct copy *copy, uint32_t index, uint64_t read_ms)
{
        eviction_add(copy->group, copy->disk, &copy->extents[index].item,
                     extent_length(copy, index), read_ms);
        if (copy->keeps > 0)
                eviction_hold(copies_of(copy)->order, &copy->extents[index].item, read_ms);
}

void order_remove(struct copy *copy, uint32_t index)
{
        eviction_remove(copies_of(copy)->order, &copy->extents[index].item,
                        extent_length(copy, index));
}

void order_read(struct copy *copy, uint32_t index)
{
        eviction_read(copies_of(copy)->order, &copy->extents[index].item, order_now_ms());
}

/* The first stored extent from this one on, or else the count of extents. */
static uint32_t next_stored(const struct copy *copy, uint32_t index)
{
        while (index < copy_extent_count(copy) && !extent_is_stored(copy, index))
                index++;
        return index;
}

void order_apply(struct copy *copy,
                 void (*apply)(struct eviction *, struct eviction_item *, uint64_t))
{
        uint64_t now_ms = order_now_ms();

        for (uint32_t i = 0; (i = next_stored(copy, i)) < copy_extent_count(copy); i++)
                apply(copies_of(copy)->order, &copy->extents[i].item, now_ms);
}

void order_regroup(struct copy *copy, struct eviction_group *group)
{
        if (copy->group == group)
                return;
        copy->group = group;
        for (uint32_t i = 0; (i = next_stored(copy, i)) < copy_extent_count(copy); i++)
                eviction_move(group, &copy->extents[i].item, extent_length(copy, i));
}

void order_release(struct copy *copy)
{
        for (uint32_t i = 0; (i = next_stored(copy, i)) < copy_extent_count(copy); i++)
                eviction_release(copies_of(copy)->order, &copy->extents[i].item);
}

struct copy *order_copy_of(struct eviction_item *item, uint32_t *index)
{
        struct extent *extent = CONTAINER_OF(item, struct extent, item);

        *index = extent->index;
        return CONTAINER_OF(extent - extent->index, struct copy, extents);
}
