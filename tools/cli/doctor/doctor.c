/* emberfs doctor: chooses what to examine, and gathers the findings. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "../location.h"
#include "../output.h"
#include "base/cache_home.h"
#include "base/clock.h"
#include "base/json_name.h"
#include "base/settings.h"
#include "base/units.h"
#include "checks.h"
#include "probe.h"

#define DEFAULT_PATIENCE_NS (10 * SECOND_NS)
#define MIN_PATIENCE_NS (100 * MILLISECOND_NS)
#define MAX_PATIENCE_NS (3600 * SECOND_NS)

struct visit {
        const struct mount_table *table;
        json_t *findings;
        int64_t patience_ns;
        bool lacks_daemon;
        /* The folders that are being looked at, all at once: a mount's disks and its source. */
        struct {
                struct probe probe;
                const char *check;
                char path[PATH_BYTES];
        } looks[SETTINGS_MAX_DISKS + 1];
        size_t look_count;
};

static void start_look(struct visit *visit, probe_look *look, const char *path, const char *state)
{
        const struct folder folder = {visit->table, path, state};
        size_t i = visit->look_count++;

        visit->looks[i].check = look == look_at_source ? "source" : "cache";
        snprintf(visit->looks[i].path, PATH_BYTES, "%s", path);
        visit->looks[i].probe = probe_start(look, &folder);
}

static void finish_looks(struct visit *visit)
{
        int64_t deadline_ns = clock_monotonic_ns() + visit->patience_ns;

        for (size_t i = 0; i < visit->look_count; i++) {
                const struct topic topic = {visit->findings, visit->looks[i].check,
                                            visit->looks[i].path};
                AUTO_JSON json_t *found = NULL;
                struct failure failure = {"out of memory"};
                int error = probe_finish(visit->looks[i].probe, deadline_ns, &found, &failure);

                if (error == -ETIMEDOUT)
                        findings_add(&topic, LEVEL_PROBLEM,
                                     "see dmesg, and mend its disk, its server or the network",
                                     "no answer within %g s",
                                     (double)visit->patience_ns / SECOND_NS);
                else if (error < 0 || json_array_extend(visit->findings, found) < 0)
                        findings_add(&topic, LEVEL_PROBLEM, "free some memory, and try again",
                                     "not examined: %s", failure.text);
        }
        visit->look_count = 0;
}

/* Returns the stats, or NULL. */
static json_t *ask_daemon(struct visit *visit, const struct mount_entry *mount)
{
        const struct topic topic = {visit->findings, "daemon", mount->mountpoint};
        int64_t deadline_ns = clock_monotonic_ns() + MAX(visit->patience_ns, DEFAULT_PATIENCE_NS);
        size_t named = strlen(mount->mountpoint);
        struct failure failure;
        json_t *stats = NULL;
        char *cause = failure.text, *remedy;

        if (probe_finish(probe_start(look_at_daemon, mount), deadline_ns, &stats, &failure) == 0)
                return stats;
        /* A complaint reads "thing: cause; remedy". */
        if (strncmp(cause, mount->mountpoint, named) == 0 && cause[named] == ':')
                cause += named + strlen(": ");
        remedy = strstr(cause, "; ");
        if (remedy)
                *remedy = '\0';
        /* Another user's private mount is no fault of this machine's. */
        bool is_private = geteuid() != 0 && geteuid() != mount_entry_owner(mount) &&
                          !mount_entry_has_option(mount, "allow_other");

        findings_add(&topic, is_private ? LEVEL_NOTE : LEVEL_PROBLEM,
                     remedy ? remedy + strlen("; ") : "see the system log", "%s", cause);
        visit->lacks_daemon |= !is_private;
        return NULL;
}

static void examine_mount(struct visit *visit, const struct mount_entry *mount)
{
        AUTO_JSON json_t *stats = ask_daemon(visit, mount);
        const json_t *disks = json_object_get(stats, "disks");
        char path[PATH_BYTES];

        if (stats)
                check_daemon(visit->findings, mount, stats);
        check_read_ahead(visit->findings, mount);
        for (size_t i = 0; i < MIN(json_array_size(disks), SETTINGS_MAX_DISKS); i++) {
                const json_t *disk = json_array_get(disks, i);

                if (json_name_read(json_object_get(disk, "path"), path, sizeof(path)) == 0)
                        start_look(visit, look_at_cache, path, text_at(disk, "state"));
        }
        start_look(visit, look_at_source, mount->source, text_at(stats, "source_state"));
        finish_looks(visit);
}

/* Each filesystem once, however often it is bound. Returns how many there are. */
static size_t examine_all_mounts(struct visit *visit)
{
        const struct mount_entry *entries = visit->table->entries;
        size_t count = 0;

        for (size_t i = 0; i < visit->table->count; i++) {
                size_t first = 0;

                while (entries[first].device != entries[i].device)
                        first++;
                if (first == i && mount_entry_is_emberfs(&entries[i])) {
                        examine_mount(visit, &entries[i]);
                        count++;
                }
        }
        return count;
}

/* Either may be NULL. */
static void examine_plan(struct visit *visit, const char *cache, const char *source)
{
        check_machine(visit->findings);
        if (cache)
                start_look(visit, look_at_cache, cache, "");
        if (source)
                start_look(visit, look_at_source, source, "");
        finish_looks(visit);
}

/* Gives the mount's index in the table. */
static json_t *look_for_mount(const void *subject)
{
        const struct folder *folder = subject;
        struct location location;

        if (location_find(folder->table, folder->path, &location) != EXIT_DONE)
                return NULL;
        return json_integer(location.mount - folder->table->entries);
}

/* Any path but a mount point's own is walked, and may lead through a filesystem that hangs. */
static enum exit_code examine_named(struct visit *visit, const char *typed)
{
        const struct folder folder = {visit->table, typed, ""};
        const struct mount_entry *mount =
                typed[0] == '/' ? mount_table_at(visit->table, typed) : NULL;
        AUTO_JSON json_t *index = NULL;
        struct failure failure;
        int error;

        if (mount && mount_entry_is_emberfs(mount)) {
                examine_mount(visit, mount);
                return EXIT_DONE;
        }
        error = probe_finish(probe_start(look_for_mount, &folder),
                             clock_monotonic_ns() + visit->patience_ns, &index, &failure);
        if (error == -EBADMSG)
                return complain(EXIT_NO_MOUNT, "%s", failure.text);
        if (error < 0)
                return complain(EXIT_FAILED, "%s: %s; name the mount point as findmnt shows it",
                                typed, failure.text);
        examine_mount(visit, &visit->table->entries[json_integer_value(index)]);
        return EXIT_DONE;
}

static enum exit_code examine(struct visit *visit, const struct invocation *invocation)
{
        const char *cache = invocation_option(invocation, "cache");
        const char *source = invocation_option(invocation, "source");
        char usual_cache[PATH_MAX];

        if (invocation->operand_count && (cache || source))
                return complain(EXIT_USAGE, "--cache and --source are for a mount that is not yet "
                                            "made; leave them out, or MOUNTPOINT");
        if ((cache && !*cache) || (source && !*source))
                return complain(EXIT_USAGE, "a path is empty; name a folder");
        check_kernel(visit->findings);
        if (invocation->operand_count)
                return examine_named(visit, invocation->operands[0]);
        if (cache || source)
                examine_plan(visit, cache, source);
        else if (examine_all_mounts(visit) == 0)
                examine_plan(visit, cache_home(usual_cache) == 0 ? usual_cache : NULL, NULL);
        return EXIT_DONE;
}

static enum exit_code report(const struct visit *visit, bool as_json)
{
        size_t problems = findings_count(visit->findings, LEVEL_PROBLEM);
        size_t warnings = findings_count(visit->findings, LEVEL_WARNING);

        if (as_json) {
                AUTO_JSON json_t *all =
                        json_pack("{sIsIsO}", "problems", (json_int_t)problems, "warnings",
                                  (json_int_t)warnings, "findings", visit->findings);

                if (output_json(all) != EXIT_DONE)
                        return EXIT_FAILED;
        } else {
                findings_print(visit->findings);
                printf("\n%zu problem%s, %zu warning%s\n", problems, problems == 1 ? "" : "s",
                       warnings, warnings == 1 ? "" : "s");
        }
        return visit->lacks_daemon ? EXIT_NO_MOUNT : problems ? EXIT_FAILED : EXIT_DONE;
}

static enum exit_code run(const struct invocation *invocation)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        AUTO_JSON json_t *findings = json_array();
        struct visit visit = {
                .table = &table, .findings = findings, .patience_ns = DEFAULT_PATIENCE_NS};
        const char *timeout = invocation_option(invocation, "timeout");
        enum exit_code code;

        if (timeout && (units_parse_time(timeout, &visit.patience_ns) < 0 ||
                        visit.patience_ns < MIN_PATIENCE_NS || visit.patience_ns > MAX_PATIENCE_NS))
                return complain(EXIT_USAGE, "--timeout '%s': give a time from 0.1s to 1h", timeout);
        code = location_read_mounts(&table);
        if (code == EXIT_DONE)
                code = examine(&visit, invocation);
        return code == EXIT_DONE ? report(&visit, invocation_option(invocation, "json")) : code;
}

const struct command command_doctor = {
        .name = "doctor",
        .operands = "[MOUNTPOINT]",
        .max_operands = 1,
        .options =
                (const struct option_row[]){
                        {"cache", "DIR", "Examine this place for a cache, before mounting", NULL},
                        {"source", "DIR", "Examine this source, before mounting", NULL},
                        {"timeout", "TIME", "Wait this long for a disk or source (default: 10s)",
                         NULL},
                        JSON_OPTION,
                        {0},
                },
        .summary = "Show what this machine allows, what is slow, and how to mend it",
        .example = "/mnt/data",
        .run = run,
};
