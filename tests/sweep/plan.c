/* Threads make the numbers of calls vary, so a call is known by its site: the innermost return
 * addresses in the program. While armed, the plan fails one call: the first that is the Nth from
 * its site since arming, where N - 1 calls from that site have been failed so far. */
#include "plan.h"

#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SITE_ROOM 16384
#define FRAME_ROOM 24

struct site {
        atomic_ullong key;
        atomic_ullong failures;
};

/* plan.py has the same layout. */
struct plan {
        uint64_t kind;
        uint64_t depth;
        uint64_t occurrences;
        atomic_ullong is_armed;
        char struck[256];
        char cache[PATH_MAX];
        atomic_uint calls[SITE_ROOM];
        struct site sites[SITE_ROOM];
};

extern const char __executable_start[], etext[];

static struct plan *plan;

__attribute__((constructor)) static void map_plan(void)
{
        const char *path = getenv("EMBERFS_SWEEP_PLAN");
        int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
        void *frame, *mapped = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

        if (mapped == MAP_FAILED)
                abort();
        close(fd);
        /* The first call loads a library, which is not safe everywhere. */
        backtrace(&frame, 1);
        plan = mapped;
}

bool plan_is_armed(enum plan_kind kind)
{
        return plan && plan->kind == kind && plan->is_armed;
}

bool plan_is_on_cache(int fd, const char *path)
{
        char link[32], target[PATH_MAX] = "";

        snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
        if (path[0] != '/' && readlink(link, target, sizeof(target) - 1) > 0)
                path = target;
        return strncmp(path, plan->cache, strlen(plan->cache)) == 0;
}

static size_t find_site(uint64_t key)
{
        for (size_t step = 0; step < SITE_ROOM; step++) {
                size_t index = (key + step) % SITE_ROOM;
                unsigned long long found = 0;

                if (atomic_compare_exchange_strong(&plan->sites[index].key, &found, key) ||
                    found == key)
                        return index;
        }
        abort();
}

bool plan_strikes(enum plan_kind kind, const char *function)
{
        void *frames[FRAME_ROOM];
        uintptr_t offsets[FRAME_ROOM], key = 0;
        size_t depth = 0;
        int first = 0;

        if (!plan_is_armed(kind))
                return false;
        int count = backtrace(frames, FRAME_ROOM);
        while (first < count && frames[first] != __builtin_return_address(0))
                first++;
        for (int i = first + 1; i < count && depth < plan->depth; i++) {
                if ((uintptr_t)frames[i] < (uintptr_t)__executable_start ||
                    (uintptr_t)frames[i] >= (uintptr_t)etext)
                        continue;
                offsets[depth] = (uintptr_t)frames[i] - (uintptr_t)__executable_start - 1;
                key = key * 1000003 + offsets[depth++];
        }
        size_t index = find_site(key + 1);
        uint64_t failures = plan->sites[index].failures;
        if (failures >= plan->occurrences || plan->calls[index]++ != failures ||
            !atomic_exchange(&plan->is_armed, 0))
                return false;
        plan->sites[index].failures++;
        int used = snprintf(plan->struck, sizeof(plan->struck), "%s", function);
        for (size_t i = 0; i < depth; i++)
                used += snprintf(plan->struck + used, sizeof(plan->struck) - used, " %#jx",
                                 (uintmax_t)offsets[i]);
        return true;
}
