#include "base/json_name.h"
#include "base/units.h"
#include "breakdown.h"
#include "call.h"
#include "output.h"

#define LABEL "%-15s"

static struct units_text size_at(const json_t *object, const char *key)
{
        return units_size(number_at(object, key));
}

static struct units_text count_at(const json_t *object, const char *key)
{
        return units_count(number_at(object, key));
}

static void print_use(const json_t *object)
{
        printf("%s of %s", size_at(object, "used_bytes").text,
               size_at(object, "capacity_bytes").text);
}

static void print_feature(const char *label, const json_t *reason)
{
        printf(LABEL "%s", label, json_is_string(reason) ? "off: " : "on");
        output_name(reason);
        putchar('\n');
}

static void print_reads(const json_t *stats)
{
        const json_t *ratio = json_object_get(stats, "hit_ratio");

        printf(LABEL "%s\n", "Hit ratio",
               json_is_number(ratio) ? units_percent(100 * json_number_value(ratio)).text
                                     : "nothing read yet");
        printf(LABEL "%s hits, %s partial, %s misses\n", "Opens", count_at(stats, "open_hits").text,
               count_at(stats, "open_partials").text, count_at(stats, "open_misses").text);
        printf(LABEL "%s from the cache, %s from the source\n", "Daemon served",
               size_at(stats, "hit_bytes").text, size_at(stats, "miss_bytes").text);
        printf(LABEL "%s (estimate) in %s opens\n", "Kernel served",
               size_at(stats, "passthrough_bytes").text, count_at(stats, "passthrough_opens").text);
        printf(LABEL "%s read, %s metadata calls\n", "Source load",
               size_at(stats, "source_read_bytes").text, count_at(stats, "source_meta_ops").text);
}

static void print_space(const json_t *stats)
{
        const json_t *disks = json_object_get(stats, "disks");

        printf(LABEL, "Used");
        print_use(stats);
        printf("\n" LABEL "%s, %s whole files\n", "Cached", size_at(stats, "cached_bytes").text,
               count_at(stats, "cached_files").text);
        printf(LABEL "%s\n", "Pinned", size_at(stats, "pinned_bytes").text);
        printf(LABEL "%s\n", "Evicted", size_at(stats, "evicted_bytes").text);
        if (number_at(stats, "damaged_files") || number_at(stats, "damaged_catalogs"))
                printf(LABEL "%s files, %s catalogs\n", "Found damaged",
                       count_at(stats, "damaged_files").text,
                       count_at(stats, "damaged_catalogs").text);
        if (number_at(stats, "cache_suspended"))
                printf(LABEL "SUSPENDED: the worker kept crashing; see the log\n", "Cache");
        if (number_at(stats, "policy_damaged"))
                printf(LABEL "DAMAGED: check the rules and pins, and see the log\n", "Policy");
        for (size_t i = 0; i < json_array_size(disks); i++) {
                const json_t *disk = json_array_get(disks, i);

                printf(LABEL, "Disk");
                output_name(json_object_get(disk, "path"));
                printf(" (%s), ", text_at(disk, "state"));
                print_use(disk);
                putchar('\n');
        }
}

static void print_stats(const char *mountpoint, const json_t *stats)
{
        printf(LABEL, "Mount");
        output_escaped(stdout, mountpoint);
        printf("\n" LABEL, "Source");
        output_name(json_object_get(stats, "source"));
        printf(" (%s)\n\n", text_at(stats, "source_state"));
        print_reads(stats);
        putchar('\n');
        print_space(stats);
        putchar('\n');
        print_feature("Passthrough", json_object_get(stats, "passthrough_reason"));
        print_feature("io_uring", json_object_get(stats, "io_uring_reason"));
        printf(LABEL "version %s, pid %d, %s restarts, %s upgrades\n", "Worker",
               text_at(stats, "version"), (int)number_at(stats, "worker_pid"),
               count_at(stats, "worker_restarts").text, count_at(stats, "upgrades").text);
}

static enum exit_code run(const struct invocation *invocation)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        AUTO_JSON json_t *stats = NULL;
        struct location location;
        struct call call = {.location = &location, .request = "stats", .repeatable = true};
        const char *typed = invocation_option(invocation, "by");
        const char *by = typed ? breakdown_find(typed) : NULL;

        if (typed && !by)
                return complain(EXIT_USAGE, "--by '%s' is unknown; give dataset, uid or job",
                                typed);

        enum exit_code code = location_read_mounts(&table);
        if (code == EXIT_DONE)
                code = location_find(&table, invocation->operands[0], &location);
        if (code != EXIT_DONE)
                return code;
        if (by)
                return breakdown_show(&location, by, invocation_option(invocation, "json"));
        call.subject = location.mount->mountpoint;
        code = call_daemon(&call, &stats);
        if (code != EXIT_DONE)
                return code;
        if (invocation_option(invocation, "json"))
                return output_json(stats);
        print_stats(call.subject, stats);
        return EXIT_DONE;
}

const struct command command_stats = {
        .name = "stats",
        .operands = "[MOUNTPOINT]",
        .max_operands = 1,
        .options =
                (const struct option_row[]){
                        {"by", "dataset|uid|job", "Break the reads down", NULL}, JSON_OPTION, {0}},
        .summary = "Show the counters since the mount",
        .example = "/mnt/data --json",
        .run = run,
};
