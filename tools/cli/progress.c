#include "progress.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "output.h"

#define FIRST_LINE_NS (2 * SECOND_NS)
#define LINE_PERIOD_NS (10 * SECOND_NS)
#define DEFAULT_COLUMNS 80
#define MAX_BAR_COLUMNS 30
#define MAX_SECONDS_LEFT (1000 * 3600 - 1)
#define TEXT_BYTES 256

/* A line that wraps cannot be rewritten. */
static void draw(double share, const char *text)
{
        struct winsize size = {0};
        int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                                  : DEFAULT_COLUMNS;
        int width = MIN(columns - (int)strlen(text) - (int)sizeof("[] "), MAX_BAR_COLUMNS);
        char bar[MAX_BAR_COLUMNS + 1] = "";

        for (int i = 0; i < width; i++)
                bar[i] = i < (int)(share * width) ? '#' : '-';
        if (width > 0)
                output_progress("[%s] %s", bar, text);
        else
                output_progress("%.*s", columns - 1, text);
}

static void describe_pace(const struct progress *progress, uint64_t fetched_bytes,
                          uint64_t missing_bytes, char *text, size_t size)
{
        int64_t taken_ns = clock_monotonic_ns() - progress->begun_ns;
        double rate = (double)(fetched_bytes - progress->begun_bytes) * SECOND_NS /
                      (double)MAX(taken_ns, 1);

        if (rate < 1) {
                snprintf(text, size, "0 B/s, time left unknown");
                return;
        }

        int seconds = (int)MIN((double)missing_bytes / rate, MAX_SECONDS_LEFT);
        snprintf(text, size, "%s/s, %d:%02d:%02d left", units_size((uint64_t)rate).text,
                 seconds / 3600, seconds / 60 % 60, seconds % 60);
}

void progress_show(struct progress *progress, const json_t *figures)
{
        uint64_t bytes = number_at(figures, "bytes"), fetched = number_at(figures, "fetched_bytes");
        uint64_t cached = MIN(number_at(figures, "cached_bytes"), bytes);
        double share = bytes ? (double)cached / (double)bytes : 0;
        int64_t now_ns = clock_monotonic_ns();
        char pace[TEXT_BYTES / 2], text[TEXT_BYTES];

        if (!progress->next_line_ns)
                progress->next_line_ns = now_ns + FIRST_LINE_NS;
        /* The survey is no part of the rate, and a new worker counts from 0. */
        if (!progress->begun_ns || fetched == 0 || fetched < progress->begun_bytes) {
                progress->begun_ns = now_ns;
                progress->begun_bytes = fetched;
        }
        describe_pace(progress, fetched, bytes - cached, pace, sizeof(pace));
        snprintf(text, sizeof(text), "%s, %s of %s, %s", units_percent(100 * share).text,
                 units_size(cached).text, units_size(bytes).text, pace);
        if (isatty(STDERR_FILENO)) {
                draw(share, text);
        } else if (!progress->no_lines && bytes > 0 && now_ns >= progress->next_line_ns) {
                progress->next_line_ns = now_ns + LINE_PERIOD_NS;
                printf("preload: %s\n", text);
                fflush(stdout);
        }
}
