#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json_name.h"
#include "base/units.h"
#include "output.h"
#include "top_live.h"
#include "top_report.h"
#include "top_view.h"

#define MIN_INTERVAL_NS (100 * MILLISECOND_NS)
#define MAX_INTERVAL_NS (3600 * SECOND_NS)
#define MAX_COUNT_DIGITS 9

static enum exit_code read_plan(const struct invocation *invocation, struct top_plan *plan)
{
        const char *interval = invocation_option(invocation, "interval");
        const char *count = invocation_option(invocation, "count");

        if (interval &&
            (units_parse_time(interval, &plan->interval_ns) < 0 ||
             plan->interval_ns < MIN_INTERVAL_NS || plan->interval_ns > MAX_INTERVAL_NS))
                return complain(EXIT_USAGE, "--interval '%s' is not valid; give 0.1s to 1h",
                                interval);
        if (!count)
                return EXIT_DONE;
        plan->count = strtoull(count, NULL, 10);
        if (plan->count == 0 || count[strspn(count, "0123456789")] ||
            strlen(count) > MAX_COUNT_DIGITS)
                return complain(EXIT_USAGE,
                                "--count '%s' is not valid; give a number from 1 to 999999999",
                                count);
        return EXIT_DONE;
}

static enum exit_code print_lines(const struct top_plan *plan, bool as_json)
{
        AUTO_JSON json_t *sample = NULL;

        for (uint64_t intervals = 0;; intervals++) {
                AUTO_JSON json_t *report = NULL;
                enum exit_code code = top_report_take(&plan->location, &sample, &report);

                if (code != EXIT_DONE)
                        return code;
                if (as_json && intervals) {
                        if (json_dumpf(report, stdout, JSON_COMPACT) < 0 && !ferror(stdout))
                                return output_no_memory();
                        putchar('\n');
                } else if (intervals) {
                        top_view_print_line(report);
                } else if (!as_json) {
                        top_view_print_heading();
                }
                /* main() complains of output that was lost. */
                if (fflush(stdout) != 0 || (intervals && intervals == plan->count))
                        return EXIT_DONE;
                clock_sleep(plan->interval_ns);
        }
}

static enum exit_code run(const struct invocation *invocation)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        struct top_plan plan = {.interval_ns = SECOND_NS};
        bool as_json = invocation_option(invocation, "json");
        enum exit_code code = read_plan(invocation, &plan);

        if (code == EXIT_DONE)
                code = location_read_mounts(&table);
        if (code == EXIT_DONE)
                code = location_find(&table, invocation->operands[0], &plan.location);
        if (code != EXIT_DONE)
                return code;
        return !as_json && screen_is_possible() ? top_live_run(&plan) : print_lines(&plan, as_json);
}

const struct command command_top = {
        .name = "top",
        .operands = "[MOUNTPOINT]",
        .max_operands = 1,
        .options = (const struct option_row[]){{"interval", "TIME",
                                                "Time between updates; 1s unless given", NULL},
                                               {"count", "N", "End after this many updates", NULL},
                                               JSON_OPTION,
                                               {0}},
        .summary = "Show live rates, and the busiest datasets and jobs",
        .example = "/mnt/data --interval 2s",
        .run = run,
};
