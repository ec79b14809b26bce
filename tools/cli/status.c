#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/json_name.h"
#include "base/units.h"
#include "output.h"
#include "trees.h"

struct name_list {
        json_t *names; /* for --json */
        bool lost;
        bool escaped;
        char separator;
};

static const struct tree_column columns[] = {
        {"SHARE", "percent"},
        {"CACHED", "cached_bytes"},
        {"PINNED", "pinned_bytes"},
        {"SIZE", "bytes"},
        {"WHOLE FILES", "cached_files"},
        {"FILES", "files"},
        {0},
};

static void add_name(void *context, const char *path)
{
        struct name_list *list = context;

        list->lost |= json_array_append_new(list->names, json_name(path)) < 0;
}

static void print_name(void *context, const char *path)
{
        const struct name_list *list = context;

        /* A newline in a name would otherwise pass its tail off as another file. */
        if (list->escaped || (list->separator == '\n' && strchr(path, '\n')))
                output_escaped(stdout, path);
        else
                fputs(path, stdout);
        putchar(list->separator);
}

static enum exit_code run(const struct invocation *invocation)
{
        const char *required = invocation_option(invocation, "require");
        bool json = invocation_option(invocation, "json"),
             null = invocation_option(invocation, "null");
        AUTO_JSON json_t *names = json_array();
        AUTO_JSON json_t *report = NULL;
        struct name_list list = {
                .names = names, .escaped = isatty(STDOUT_FILENO), .separator = null ? '\0' : '\n'};
        struct tree_job job = {.invocation = invocation, .request = "status", .context = &list};
        double percent = 0;
        enum exit_code code;

        if (required && units_parse_percent(required, &percent) < 0)
                return complain(EXIT_USAGE,
                                "--require '%s': not a percentage; give one from 0 to 100",
                                required);
        if (null || invocation_option(invocation, "list"))
                job.listed = json ? add_name : print_name;
        code = trees_ask(&job, &report);
        if (report && job.listed == add_name &&
            (list.lost || json_object_set(report, "list", names) < 0))
                return output_no_memory();
        if (job.listed != print_name)
                code = worse_outcome(code, trees_print(invocation, report, columns));
        return worse_outcome(code, trees_require(report, percent, "run emberfs preload on it"));
}

static const struct option_row options[] = {
        {.name = "require",
         .placeholder = "PERCENT",
         .help = "Exit with 3 unless this much of each tree is cached"},
        {.name = "list", .help = "Name the files that are cached whole"},
        {.name = "null", .help = "The same, with a NUL after each name"},
        JSON_OPTION,
        {0},
};

const struct command command_status = {
        .name = "status",
        .operands = "PATH...",
        .min_operands = 1,
        .max_operands = INT_MAX,
        .options = options,
        .summary = "Show how much of each tree is cached and pinned",
        .example = "/mnt/data/imagenet --require 100",
        .run = run,
};
