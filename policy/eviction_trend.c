/* Notices reads that recency alone would serve better, such as one job trailing another through
 * the same order, and then admits every newcomer for a spell.
 *
 * A window is half as many reads as there are items. So a miss on an extent that was read in this
 * window or the last would surely have hit by recency. A spell begins when those misses alone
 * outnumber all hits, and is four times as long each time that the trial after it says the same. */
#include <sys/param.h>

#include "eviction_internal.h"

#define LEAST_WINDOW_READS 128 /* Fewer prove nothing. */
#define MARGIN_SHARE 16
#define LONGEST_SPELL_WINDOWS 128U
#define TRIAL_WINDOWS 3
#define SCAN_HIT_SHARE 8

static void close_window(struct trend *trend)
{
        if (trend->spell_windows > 0) {
                bool is_scan = trend->hits < trend->reads / SCAN_HIT_SHARE;

                trend->spell_windows =
                        is_scan || trend->hits == trend->reads ? 0 : trend->spell_windows - 1;
        } else if (trend->near_misses > trend->hits + trend->reads / MARGIN_SHARE) {
                trend->last_spell_windows =
                        MIN(MAX(4 * trend->last_spell_windows, 2), LONGEST_SPELL_WINDOWS);
                trend->spell_windows = trend->last_spell_windows;
                trend->calm_windows = 0;
        } else if (++trend->calm_windows == TRIAL_WINDOWS) {
                trend->last_spell_windows = 0;
        }
        trend->reads = 0;
        trend->hits = 0;
        trend->near_misses = 0;
}

static void count_read(struct eviction *eviction, uint64_t now_ms)
{
        struct trend *trend = &eviction->trend;

        if (++trend->reads < eviction->item_count / 2)
                return;
        if (trend->reads < LEAST_WINDOW_READS)
                *trend = (struct trend){0};
        close_window(trend);
        trend->near_ms = trend->window_ms;
        trend->window_ms = now_ms;
}

void trend_note_hit(struct eviction *eviction, uint64_t now_ms)
{
        eviction->trend.hits++;
        count_read(eviction, now_ms);
}

bool trend_note_miss(struct eviction *eviction, uint64_t last_read_ms, uint64_t now_ms)
{
        eviction->trend.near_misses += last_read_ms > eviction->trend.near_ms;
        count_read(eviction, now_ms);
        return eviction->trend.spell_windows > 0;
}
