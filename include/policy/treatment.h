/* How the cache is to treat one file: what the rules and pins come to. All zeros is the default,
 * which is to cache it like any other. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct treatment {
        uint32_t rule_id; /* 0 if no rule matched */
        bool bypass;
        bool pinned;
        bool on_write;        /* Keep what is written through the mount. */
        int priority;         /* Lower ones are evicted first, and never displace higher ones. */
        unsigned admit_after; /* Read through until it has been opened this often. */
        uint64_t quota_bytes; /* for all files of this rule; 0 is none */
        uint64_t user_quota_bytes; /* for each user's files of this rule; 0 is none */
        int64_t expire_ns;         /* Drop it when it has gone unread this long; 0 is never. */
};
