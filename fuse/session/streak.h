/* Notices a job that makes small reads one after another while nobody else asks for anything, as
 * a database or a mapping does. Each such read wakes a sleeping processor for the request, and that
 * takes about as long as the disk. So during a streak one thread serves alone, and polls.
 *
 * The caller provides the lock and the time. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "protocol.h"

/* The longest poll for the next request. */
#define STREAK_POLL_NS (MILLISECOND_NS / 10)
/* How often a streak must be checked. Other callers wait at most twice as long for a thread. */
#define STREAK_CHECK_NS (2 * MILLISECOND_NS)

struct streak {
        unsigned score;
        int64_t last_ns;
};

/* is_alone: no other request is running, and this one did not have to wait. */
void streak_note(struct streak *streak, const struct fuse_in_header *request, bool is_alone,
                 int64_t now_ns);
/* Ends a streak that has stopped moving. */
void streak_check(struct streak *streak, int64_t now_ns);
bool streak_is_on(const struct streak *streak);
