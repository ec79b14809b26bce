#include "heap.h"

#include <malloc.h>

#include "base/macros.h"

/* glibc's default is eight for each core. Caches wander between arenas, and each keeps its peak. */
#define ARENA_COUNT 2
/* Left alone, glibc raises both to match the largest block ever freed, and malloc_trim() spares the
 * top of a thread's arena. A start with a million files would leave 50 MiB there for good. */
#define MMAP_THRESHOLD_BYTES (2 * MIB)
#define TRIM_THRESHOLD_BYTES (4 * MIB)
#define TRIM_INTERVAL_SECONDS 5

static void on_tick(evutil_socket_t fd, short events, void *context)
{
        (void)malloc_trim(0);
}

struct event *heap_start_trimming(struct event_base *base)
{
        struct event *timer = event_new(base, -1, EV_PERSIST, on_tick, NULL);

        (void)mallopt(M_ARENA_MAX, ARENA_COUNT);
        (void)mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
        (void)mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES);
        if (timer)
                (void)event_add(timer, &(struct timeval){.tv_sec = TRIM_INTERVAL_SECONDS});
        return timer;
}
