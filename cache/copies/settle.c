/* When a version is old enough that any further change would show in its times.
 *
 * A ctime in the future means that the source's clock is ahead of ours. Seeing it proves that the
 * source's clock has reached that second, so it is past the window once we have waited as long.
 * One sighting serves every file of that second, which keeps the table small. */
#include "internal.h"

int64_t settle_remaining_ns(struct copies *copies, const struct version *version)
{
        int64_t wall_ns = clock_wall_ns();

        if (version->ctime_ns <= wall_ns - VERSION_SETTLE_NS)
                return 0;

        int64_t now_ns = clock_monotonic_ns();
        int64_t ctime_s = version->ctime_ns / SECOND_NS;
        struct sighting *sighting = &copies->sightings[(uint64_t)ctime_s % SIGHTING_SLOTS];
        int64_t age_ns = wall_ns - version->ctime_ns;

        if (sighting->ctime_s == ctime_s)
                age_ns = MAX(age_ns, now_ns - sighting->seen_ns);
        else if (age_ns < 0)
                *sighting = (struct sighting){ctime_s, now_ns};
        return MAX(VERSION_SETTLE_NS - MAX(age_ns, 0), 0);
}
