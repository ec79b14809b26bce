#include "heap.h"

#include <malloc.h>

#define ARENA_COUNT 4 /* glibc's default is eight for each core. */
#define TRIM_INTERVAL_SECONDS 5

static void on_tick(evutil_socket_t fd, short events, void *context)
{
        (void)malloc_trim(0);
}

struct event *heap_start_trimming(struct event_base *base)
{
        struct event *timer = event_new(base, -1, EV_PERSIST, on_tick, NULL);

        (void)mallopt(M_ARENA_MAX, ARENA_COUNT);
        if (timer)
                (void)event_add(timer, &(struct timeval){.tv_sec = TRIM_INTERVAL_SECONDS});
        return timer;
}
