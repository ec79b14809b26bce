/* Keeps the worker's memory at what it uses. Buffers for file data come and go on many threads,
 * and glibc would keep each arena at the largest size that it ever had. */
#pragma once

#include <event2/event.h>

/* Call it before other threads start. Free the timer with event_free(). NULL without memory. */
struct event *heap_start_trimming(struct event_base *base);
