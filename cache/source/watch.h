/* Judges the source's health from its calls. Takes no lock. */
#pragma once

#include "base/clock.h"
#include "cache/source.h"

#define WATCH_SLOTS 1024
#define WATCH_SLOW_NS (2 * SECOND_NS)
#define WATCH_DOWN_NS (15 * SECOND_NS)

/* All zeros is a healthy source. Times are monotonic. */
struct watch {
        _Atomic int64_t started_ns[WATCH_SLOTS]; /* 0 in a free slot */
        _Atomic int64_t answered_ns;
        _Atomic int64_t unreachable_ns; /* 0 once a later call was answered */
};

/* Returns the slot for watch_end(). With every slot taken, older calls tell enough. */
int watch_begin(struct watch *watch, int64_t now_ns);
void watch_end(struct watch *watch, int slot, bool unreachable, int64_t now_ns);
enum source_state watch_state(struct watch *watch, int64_t now_ns);
