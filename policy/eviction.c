#include "policy/eviction.h"

#include <stdatomic.h>
#include <stddef.h>

void eviction_init(struct eviction *eviction)
{
        eviction->ends.older = &eviction->ends;
        eviction->ends.newer = &eviction->ends;
}

bool eviction_holds(const struct eviction_item *item)
{
        return item->newer != NULL;
}

static void insert_after(struct eviction_item *older, struct eviction_item *item)
{
        item->older = older;
        item->newer = older->newer;
        older->newer->older = item;
        older->newer = item;
}

void eviction_add(struct eviction *eviction, struct eviction_item *item)
{
        insert_after(eviction->ends.older, item);
}

void eviction_restore(struct eviction *eviction, struct eviction_item *item)
{
        insert_after(&eviction->ends, item);
}

void eviction_remove(struct eviction *eviction, struct eviction_item *item)
{
        if (!eviction_holds(item))
                return;
        item->older->newer = item->newer;
        item->newer->older = item->older;
        *item = (struct eviction_item){0};
}

void eviction_read(struct eviction *eviction, struct eviction_item *item)
{
        if (!eviction_holds(item))
                return;
        eviction_remove(eviction, item);
        eviction_add(eviction, item);
}

bool eviction_pass_enters(struct eviction_pass *pass, uint64_t key)
{
        return atomic_exchange_explicit(&pass->last_key, key, memory_order_relaxed) != key;
}

bool eviction_may_displace(struct eviction *eviction, uint64_t key)
{
        /* By recency alone, what is being read is always hotter than what is cached. */
        return eviction_next_victim(eviction) != NULL;
}

struct eviction_item *eviction_next_victim(struct eviction *eviction)
{
        return eviction->ends.newer == &eviction->ends ? NULL : eviction->ends.newer;
}
