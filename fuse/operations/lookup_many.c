/* The lookups of one listing. On a distant source they take turns on several threads. */
#include "base/pool.h"
#include "lookup.h"

#define MAX_HELPERS 15
/* Longer than an answer from memory takes, or a new thread. */
#define ROUND_TRIP_NS (MILLISECOND_NS / 5)

struct lookups {
        const struct call *call;
        struct lookup_item *items;
        size_t count;
        atomic_size_t next;
};

static bool look_up_next(struct lookups *lookups, struct call *call)
{
        size_t index = lookups->next++;

        if (index < lookups->count)
                (void)lookup_entry(call, lookups->items[index].name, &lookups->items[index].entry);
        return index < lookups->count;
}

static void *help(void *argument)
{
        struct lookups *lookups = argument;
        struct call call = *lookups->call; /* Its groups are loaded, so only read. */

        while (look_up_next(lookups, &call))
                continue;
        return NULL;
}

/* Stops after two slow ones in a row, since one may only have lost its processor. */
static void look_up_while_quick(struct lookups *lookups, struct call *call)
{
        int64_t before_ns = clock_monotonic_ns();

        for (unsigned slow_count = 0; slow_count < 2 && look_up_next(lookups, call);) {
                int64_t now_ns = clock_monotonic_ns();

                slow_count = now_ns - before_ns > ROUND_TRIP_NS ? slow_count + 1 : 0;
                before_ns = now_ns;
        }
}

void lookup_many(struct call *call, struct lookup_item *items, size_t count)
{
        struct lookups lookups = {.call = call, .items = items, .count = count};
        pthread_t helpers[MAX_HELPERS];
        size_t helper_count = 0;

        look_up_while_quick(&lookups, call);
        while (helper_count < MAX_HELPERS && lookups.next + 1 < count &&
               caller_load_groups(&call->caller) == 0 &&
               thread_start(&helpers[helper_count], "lookups", help, &lookups) == 0)
                helper_count++;
        while (look_up_next(&lookups, call))
                continue;
        while (helper_count > 0)
                pthread_join(helpers[--helper_count], NULL);
}
