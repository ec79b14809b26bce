/* How `top` shows a report to people. */
#pragma once

#include <jansson.h>

#include "screen.h"

/* Zero it first. */
struct top_history {
        size_t count;
        double hit_ratios[SCREEN_MAX_COLUMNS]; /* a ring; negative where nothing was read */
};

void top_history_add(struct top_history *history, const json_t *report);

/* report is NULL before the first. */
void top_view_draw(struct screen *screen, const char *mountpoint, const json_t *report,
                   const struct top_history *history, bool is_late);
void top_view_print_heading(void);
void top_view_print_line(const json_t *report);
