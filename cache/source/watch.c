#include "watch.h"

int watch_begin(struct watch *watch, int64_t now_ns)
{
        static _Thread_local int last_slot;

        for (int i = 0; i < WATCH_SLOTS; i++) {
                int slot = (last_slot + i) % WATCH_SLOTS;
                int64_t unused = 0;

                if (atomic_compare_exchange_strong(&watch->started_ns[slot], &unused, now_ns)) {
                        last_slot = slot;
                        return slot;
                }
        }
        return -1;
}

void watch_end(struct watch *watch, int slot, bool unreachable, int64_t now_ns)
{
        watch->unreachable_ns = unreachable ? now_ns : 0;
        if (!unreachable)
                watch->answered_ns = now_ns;
        if (slot >= 0)
                watch->started_ns[slot] = 0;
}

enum source_state watch_state(struct watch *watch, int64_t now_ns)
{
        int64_t unreachable_ns = watch->unreachable_ns;
        int64_t longest_ns = 0;

        if (unreachable_ns != 0 && now_ns - unreachable_ns < WATCH_DOWN_NS)
                return SOURCE_DOWN;
        for (int slot = 0; slot < WATCH_SLOTS; slot++) {
                int64_t started_ns = watch->started_ns[slot];

                if (started_ns != 0)
                        longest_ns = MAX(longest_ns, now_ns - started_ns);
        }
        if (longest_ns >= WATCH_DOWN_NS && now_ns - watch->answered_ns >= WATCH_DOWN_NS)
                return SOURCE_DOWN;
        return longest_ns >= WATCH_SLOW_NS ? SOURCE_SLOW : SOURCE_OK;
}
