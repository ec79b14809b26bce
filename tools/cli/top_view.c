#include "top_view.h"

#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "base/units.h"
#include "output.h"

#define LINE_BYTES (8 * SCREEN_MAX_COLUMNS)
#define LABEL "%-10s"
/* What a bar or the sparkline leaves to its label and figures. */
#define BESIDE_GRAPH_COLUMNS 44
#define NARROW_COLUMNS 78
#define LEVELS 8
#define PLAIN_COLUMNS "%-8s  %6s  %11s  %11s  %9s  %11s  %6s  "

struct graph {
        char text[4 * SCREEN_MAX_COLUMNS];
};

static PRINTF_LIKE(3, 4) void line(struct screen *screen, bool bold, const char *format, ...)
{
        char text[LINE_BYTES];
        va_list arguments;

        va_start(arguments, format);
        (void)vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        screen_line(screen, bold, text);
}

static struct units_text size_of(const json_t *object, const char *key)
{
        return units_size(number_at(object, key));
}

static struct units_text opens_of(const json_t *rates)
{
        return units_count(number_at(rates, "opens_per_second"));
}

static struct units_text ratio_of(const json_t *object)
{
        const json_t *ratio = json_object_get(object, "hit_ratio");

        return json_is_number(ratio) ? units_percent(100 * json_number_value(ratio))
                                     : (struct units_text){"-"};
}

static double share_of(const json_t *object, const char *key)
{
        uint64_t capacity = number_at(object, "capacity_bytes");

        return capacity ? (double)MIN(number_at(object, key), capacity) / (double)capacity : 0;
}

static struct units_text time_of(const json_t *report)
{
        time_t time = (time_t)number_at(report, "time");
        struct units_text text = {"-"};
        struct tm parts;

        if (localtime_r(&time, &parts))
                (void)strftime(text.text, sizeof(text.text), "%H:%M:%S", &parts);
        return text;
}

void top_history_add(struct top_history *history, const json_t *report)
{
        const json_t *ratio = json_object_get(report, "hit_ratio");

        history->hit_ratios[history->count++ % SCREEN_MAX_COLUMNS] =
                json_is_number(ratio) ? json_number_value(ratio) : -1;
}

static int graph_columns(const struct screen *screen)
{
        return MAX(screen->columns - BESIDE_GRAPH_COLUMNS, 5);
}

static struct graph sparkline(const struct screen *screen, const struct top_history *history)
{
        static const char *const levels[2][LEVELS] = {{"_", ".", ",", "-", "=", "+", "*", "#"},
                                                      {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
        struct graph graph = {""};
        char *end = graph.text;

        for (size_t age = (size_t)graph_columns(screen); age > 0; age--) {
                double ratio =
                        age <= history->count
                                ? history->hit_ratios[(history->count - age) % SCREEN_MAX_COLUMNS]
                                : -1;

                end = stpcpy(end, ratio < 0 ? " "
                                            : levels[screen->is_utf8][(int)(ratio * (LEVELS - 1))]);
        }
        return graph;
}

static void draw_bar(struct screen *screen, const char *label, const json_t *object,
                     const char *key)
{
        static const char *const cells[2][2] = {{".", "#"}, {"░", "█"}};
        int columns = graph_columns(screen);
        double share = share_of(object, key);
        struct graph graph = {""};
        char *end = graph.text;

        for (int column = 0; column < columns; column++)
                end = stpcpy(end, cells[screen->is_utf8][column + 0.5 < share * columns]);
        line(screen, false, LABEL "%s %6s  %s of %s", label, graph.text,
             units_percent(100 * share).text, size_of(object, key).text,
             size_of(object, "capacity_bytes").text);
}

static void draw_space(struct screen *screen, const json_t *stats)
{
        const json_t *disks = json_object_get(stats, "disks");
        size_t count = json_array_size(disks);

        draw_bar(screen, "Used", stats, "used_bytes");
        draw_bar(screen, "Pinned", stats, "pinned_bytes");
        for (size_t i = 0; i < count; i++) {
                const json_t *disk = json_array_get(disks, i);
                char label[32];

                (void)snprintf(label, sizeof(label), "Disk %zu", i + 1);
                if (strcmp(text_at(disk, "state"), "ok") != 0)
                        line(screen, true, LABEL "%s: %s", label, text_at(disk, "state"),
                             text_at(disk, "path"));
                else if (count > 1 && (int)count <= screen->rows / 6)
                        draw_bar(screen, label, disk, "used_bytes");
        }
        if (number_at(stats, "cache_suspended"))
                line(screen, true, LABEL "SUSPENDED: the worker kept crashing", "Cache");
}

static void draw_table(struct screen *screen, const char *title, const json_t *rows, int room)
{
        bool is_narrow = screen->columns < NARROW_COLUMNS;

        if (room < 1)
                return;
        screen_line(screen, false, "");
        if (is_narrow)
                line(screen, true, "%6s %10s  %s", "HITS", "READ/s", title);
        else
                line(screen, true, "%6s %10s %10s %10s %8s  %s", "HITS", "READ/s", "PRELOAD/s",
                     "READ", "OPENS/s", title);
        for (size_t i = 0; i < MIN(json_array_size(rows), (size_t)room); i++) {
                const json_t *row = json_array_get(rows, i);
                struct units_text rate = units_size(number_at(row, "hit_bytes_per_second") +
                                                    number_at(row, "miss_bytes_per_second"));

                if (is_narrow)
                        line(screen, false, "%6s %10s  %s", ratio_of(row).text, rate.text,
                             text_at(row, "name"));
                else
                        line(screen, false, "%6s %10s %10s %10s %8s  %s", ratio_of(row).text,
                             rate.text, size_of(row, "preloaded_bytes_per_second").text,
                             size_of(row, "read_bytes").text, opens_of(row).text,
                             text_at(row, "name"));
        }
}

/* Each has half of the rows that are left, and what the other does not need. */
static void draw_tables(struct screen *screen, const json_t *report)
{
        const json_t *datasets = json_object_get(report, "datasets");
        const json_t *jobs = json_object_get(report, "jobs");
        int room = screen->rows - screen->row - 4;

        draw_table(screen, "DATASET", datasets,
                   room < 2 ? room + 2 : room - MIN((int)json_array_size(jobs), room / 2));
        draw_table(screen, "JOB", jobs, screen->rows - screen->row - 2);
}

static void draw_report(struct screen *screen, const json_t *report,
                        const struct top_history *history)
{
        const json_t *stats = json_object_get(report, "stats");

        line(screen, false, LABEL "%s/s from the cache, %s/s from the source, %s opens/s", "Reads",
             size_of(report, "hit_bytes_per_second").text,
             size_of(report, "miss_bytes_per_second").text, opens_of(report).text);
        line(screen, strcmp(text_at(stats, "source_state"), "ok") != 0,
             LABEL "%s, %s/s fetched, %s metadata calls/s", "Source",
             text_at(stats, "source_state"), size_of(report, "source_read_bytes_per_second").text,
             units_count(number_at(report, "source_meta_ops_per_second")).text);
        line(screen, false, LABEL "%s whole files, %s/s evicted, %s worker restarts", "Cache",
             units_count(number_at(stats, "cached_files")).text,
             size_of(report, "evicted_bytes_per_second").text,
             units_count(number_at(stats, "worker_restarts")).text);
        screen_line(screen, false, "");
        line(screen, false, LABEL "%s %6s  %s since the mount", "Hit ratio",
             sparkline(screen, history).text, ratio_of(report).text, ratio_of(stats).text);
        draw_space(screen, stats);
        draw_tables(screen, report);
}

void top_view_draw(struct screen *screen, const char *mountpoint, const json_t *report,
                   const struct top_history *history, bool is_late)
{
        screen_begin(screen);
        line(screen, true, "emberfs top  %s  %s  (q quits)",
             is_late || !report ? "waiting for the daemon" : time_of(report).text, mountpoint);
        if (report)
                draw_report(screen, report, history);
        screen_end(screen);
}

void top_view_print_heading(void)
{
        printf(PLAIN_COLUMNS "BUSIEST DATASET, JOB\n", "TIME", "HITS", "CACHE/s", "SOURCE/s",
               "OPENS/s", "FETCHED/s", "USED");
}

static void print_busiest(const json_t *report, const char *key)
{
        const json_t *row = json_array_get(json_object_get(report, key), 0);
        bool is_busy = json_is_number(json_object_get(row, "hit_ratio")) ||
                       number_at(row, "preloaded_bytes_per_second");

        output_escaped(stdout, is_busy ? text_at(row, "name") : "-");
}

void top_view_print_line(const json_t *report)
{
        printf(PLAIN_COLUMNS, time_of(report).text, ratio_of(report).text,
               size_of(report, "hit_bytes_per_second").text,
               size_of(report, "miss_bytes_per_second").text, opens_of(report).text,
               size_of(report, "source_read_bytes_per_second").text,
               units_percent(100 * share_of(json_object_get(report, "stats"), "used_bytes")).text);
        print_busiest(report, "datasets");
        fputs(", ", stdout);
        print_busiest(report, "jobs");
        putchar('\n');
}
