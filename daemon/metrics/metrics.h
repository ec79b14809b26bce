/* The Prometheus endpoint of --metrics. Each worker listens anew. */
#pragma once

#include <stdbool.h>

#include "base/failure.h"

struct cache;
struct event_base;
struct filesystem;
struct metrics;

/* On the thread that runs base. SIGPIPE must be ignored. Without --metrics it does nothing.
 * Unless must_listen, it never fails: it logs why it cannot listen, and keeps trying. */
int metrics_start(struct event_base *base, struct cache *cache, struct filesystem *filesystem,
                  bool must_listen, struct metrics **metrics, struct failure *failure);
/* On the same thread. Drops the clients, and frees the port. Takes NULL. */
void metrics_stop(struct metrics *metrics);
