#include "base/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <syslog.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/options.h"
#include "base/units.h"

#define DEFAULT_SIZE_PERCENT 80
#define DEFAULT_SCRUB_INTERVAL_NS (SECOND_NS * 24 * 3600)
#define MIN_DISK_TIMEOUT_NS (100 * MILLISECOND_NS)
#define MAX_DISK_TIMEOUT_NS (3600 * SECOND_NS)

/* How a row's value is read, and written back as arguments that each end with a NUL. */
struct setting {
        int (*parse)(struct settings *settings, const char *value, struct failure *failure);
        void (*print)(const struct settings *settings, const char *name, FILE *out);
        size_t offset;      /* of a flag, which has no functions, or of what is fixed */
        size_t fixed_bytes; /* 0 if a reload may change it */
};

static const char *const level_names[] = {
        [LOG_ERR] = "error", [LOG_WARNING] = "warning", [LOG_NOTICE] = "notice",
        [LOG_INFO] = "info", [LOG_DEBUG] = "debug",
};

static int copy_path(char path[PATH_MAX], const char *value, struct failure *failure)
{
        if (!*value)
                return failure_set(failure, -EINVAL, "a path is empty; name a folder");
        if (strlen(value) >= PATH_MAX)
                return failure_set(failure, -EINVAL, "a path is over %d bytes; use a shorter one",
                                   PATH_MAX - 1);
        /* Zeros after it let settings be compared as bytes. */
        memset(path, 0, PATH_MAX);
        memcpy(path, value, strlen(value) + 1);
        return 0;
}

static int parse_cache(struct settings *settings, const char *value, struct failure *failure)
{
        int error;

        if (settings->cache_count == SETTINGS_MAX_DISKS)
                return failure_set(failure, -EINVAL, "too many disks; give at most %d",
                                   SETTINGS_MAX_DISKS);
        error = copy_path(settings->caches[settings->cache_count], value, failure);
        settings->cache_count += error == 0;
        return error;
}

static void print_cache(const struct settings *settings, const char *name, FILE *out)
{
        for (unsigned i = 0; i < settings->cache_count; i++)
                fprintf(out, "--%s=%s%c", name, settings->caches[i], '\0');
}

static int parse_config(struct settings *settings, const char *value, struct failure *failure)
{
        if (!*value)
                return failure_set(failure, -EINVAL, "a path is empty; name a file");
        return copy_path(settings->config, value, failure);
}

static void print_config(const struct settings *settings, const char *name, FILE *out)
{
        if (settings->config[0])
                fprintf(out, "--%s=%s%c", name, settings->config, '\0');
}

/* In the largest unit that keeps it exact. */
static void print_time(const char *name, int64_t time_ns, FILE *out)
{
        static const struct {
                const char *name;
                int64_t per_next;
        } units[] = {{"ns", 1000000}, {"ms", 1000}, {"s", 60}, {"m", 60}, {"h", 24}, {"d", 0}};
        size_t unit = 0;

        for (; units[unit].per_next && time_ns % units[unit].per_next == 0; unit++)
                time_ns /= units[unit].per_next;
        fprintf(out, "--%s=%" PRId64 "%s%c", name, time_ns, units[unit].name, '\0');
}

static int parse_size(struct settings *settings, const char *value, struct failure *failure)
{
        uint64_t size_bytes = 0;
        double percent = 0;

        if (strchr(value, '%')) {
                if (units_parse_percent(value, &percent) < 0 || percent <= 0)
                        return failure_set(failure, -EINVAL, "give a share above 0%%, up to 100%%");
        } else if (units_parse_size(value, &size_bytes) < 0) {
                return failure_set(failure, -EINVAL,
                                   "not a size under 8 EiB; write it like 500G, 1.5TiB or 80%%");
        } else if (size_bytes < MIB) {
                return failure_set(
                        failure, -EINVAL,
                        "under 1 MiB holds nothing; give a larger size with its unit, like 500G");
        }
        settings->size_bytes = size_bytes;
        settings->size_percent = percent;
        return 0;
}

static void print_size(const struct settings *settings, const char *name, FILE *out)
{
        uint64_t size = settings->size_bytes;
        const char *unit = "BKMGTPE";
        char share[32];
        int length = snprintf(share, sizeof(share), "%.13f", settings->size_percent);

        while (share[length - 1] == '0')
                length--;
        length -= share[length - 1] == '.';
        for (; size && size % KIB == 0; unit++)
                size /= KIB;
        if (size)
                fprintf(out, "--%s=%" PRIu64 "%c%c", name, size, *unit, '\0');
        else
                fprintf(out, "--%s=%.*s%%%c", name, length, share, '\0');
}

static int parse_revalidate(struct settings *settings, const char *value, struct failure *failure)
{
        if (strcasecmp(value, "always") == 0)
                settings->revalidate_ns = 0;
        else if (strcasecmp(value, "never") == 0)
                settings->revalidate_ns = FOREVER_NS;
        else if (units_parse_time(value, &settings->revalidate_ns) < 0)
                return failure_set(
                        failure, -EINVAL,
                        "not understood; write always, never, or a time like 30s or 12h");
        return 0;
}

static void print_revalidate(const struct settings *settings, const char *name, FILE *out)
{
        if (settings->revalidate_ns == 0 || settings->revalidate_ns == FOREVER_NS)
                fprintf(out, "--%s=%s%c", name, settings->revalidate_ns ? "never" : "always", '\0');
        else
                print_time(name, settings->revalidate_ns, out);
}

static int parse_disk_timeout(struct settings *settings, const char *value, struct failure *failure)
{
        int64_t timeout_ns;

        if (units_parse_time(value, &timeout_ns) < 0 || timeout_ns < MIN_DISK_TIMEOUT_NS ||
            timeout_ns > MAX_DISK_TIMEOUT_NS)
                return failure_set(failure, -EINVAL, "give a time from 100ms to 1h, like 20s");
        settings->disk_timeout_ns = timeout_ns;
        return 0;
}

static void print_disk_timeout(const struct settings *settings, const char *name, FILE *out)
{
        if (settings->disk_timeout_ns)
                print_time(name, settings->disk_timeout_ns, out);
}

static int parse_scrub(struct settings *settings, const char *value, struct failure *failure)
{
        int64_t interval_ns = 0;

        if (strcasecmp(value, "never") != 0 &&
            (units_parse_time(value, &interval_ns) < 0 || interval_ns < SECOND_NS))
                return failure_set(failure, -EINVAL,
                                   "not understood; write never, or a time from 1s on, like 12h");
        settings->scrub_interval_ns = interval_ns;
        return 0;
}

static void print_scrub(const struct settings *settings, const char *name, FILE *out)
{
        if (settings->scrub_interval_ns)
                print_time(name, settings->scrub_interval_ns, out);
        else
                fprintf(out, "--%s=never%c", name, '\0');
}

static int parse_metrics(struct settings *settings, const char *value, struct failure *failure)
{
        if (strcasecmp(value, "off") != 0)
                return address_parse(value, &settings->metrics, failure);
        settings->metrics = (struct address){0};
        return 0;
}

static void print_metrics(const struct settings *settings, const char *name, FILE *out)
{
        fprintf(out, "--%s=%s%c", name, settings->metrics.length ? settings->metrics.text : "off",
                '\0');
}

static int parse_level(struct settings *settings, const char *value, struct failure *failure)
{
        for (int level = LOG_ERR; level <= LOG_DEBUG; level++) {
                /* "err" and "warn" are as common as the whole words. */
                if (strlen(value) >= 3 &&
                    strncasecmp(value, level_names[level], strlen(value)) == 0) {
                        settings->log_level = level;
                        return 0;
                }
        }
        return failure_set(failure, -EINVAL,
                           "no such level; write error, warning, notice, info or debug");
}

static void print_level(const struct settings *settings, const char *name, FILE *out)
{
        fprintf(out, "--%s=%s%c", name, level_names[settings->log_level], '\0');
}

#define VALUE(parser, printer) (&(const struct setting){.parse = (parser), .print = (printer)})
#define AT(field) offsetof(struct settings, field)
#define FLAG(field) (&(const struct setting){.offset = AT(field)})
#define FIXED_FLAG(field)                                                                          \
        (&(const struct setting){.offset = AT(field), .fixed_bytes = sizeof(bool)})

static const struct setting cache_setting = {parse_cache, print_cache, AT(caches),
                                             AT(cache_count) + sizeof(unsigned) - AT(caches)};

const struct option_row settings_options[] = {
        {"cache", "DIR", "Where copies are kept; repeat it for several disks", &cache_setting},
        {"size", "SIZE", "Limit on all disk use, like 500G (default: 80%)",
         VALUE(parse_size, print_size)},
        {"revalidate", "always|TIME|never", "When to ask the source (default: always)",
         VALUE(parse_revalidate, print_revalidate)},
        {"disk-timeout", "TIME", "When a silent cache disk has failed (default: 20s)",
         VALUE(parse_disk_timeout, print_disk_timeout)},
        {"scrub", "TIME|never", "How often to check all cached data (default: 1d)",
         VALUE(parse_scrub, print_scrub)},
        {"read-only", NULL, "Refuse all changes", FIXED_FLAG(read_only)},
        {"no-exec", NULL, "Refuse to run programs from the mount", FIXED_FLAG(no_exec)},
        {"allow-other", NULL, "Let other users in (default for root)", FIXED_FLAG(allow_other)},
        {"no-passthrough", NULL, "Serve every read from the daemon", FIXED_FLAG(no_passthrough)},
        {"no-io-uring", NULL, "Use threads for the cache's I/O", FLAG(no_io_uring)},
        {"metrics", "[HOST:]PORT", "Serve Prometheus metrics (default HOST: loopback)",
         VALUE(parse_metrics, print_metrics)},
        {"metrics-datasets", NULL, "Name datasets there, to all who reach it",
         FLAG(metrics_datasets)},
        {"foreground", NULL, "Stay attached, and log to standard error", FIXED_FLAG(foreground)},
        {"log-level", "LEVEL", "error, warning, notice, info (default) or debug",
         VALUE(parse_level, print_level)},
        {"config", "FILE", "Take what is not given here from this file",
         VALUE(parse_config, print_config)},
        {0},
};

void settings_init(struct settings *settings)
{
        memset(settings, 0, sizeof(*settings));
        settings->size_percent = DEFAULT_SIZE_PERCENT;
        settings->disk_timeout_ns = SETTINGS_DISK_TIMEOUT_NS;
        settings->scrub_interval_ns = DEFAULT_SCRUB_INTERVAL_NS;
        settings->allow_other = geteuid() == 0;
        settings->log_level = LOG_INFO;
}

char *settings_place(struct settings *settings, const char *name)
{
        if (strcmp(name, "source") == 0)
                return settings->source;
        return strcmp(name, "mountpoint") == 0 ? settings->mountpoint : NULL;
}

void settings_clear_caches(struct settings *settings)
{
        memset(settings->caches, 0, settings->cache_count * sizeof(settings->caches[0]));
        settings->cache_count = 0;
}

int settings_take(struct settings *settings, const char *name, const char *value,
                  struct failure *failure)
{
        char *place = settings_place(settings, name);
        const struct option_row *row;
        const struct setting *setting;

        if (place)
                return copy_path(place, value ? value : "", failure);
        row = options_find(settings_options, name, failure);
        if (!row)
                return -EINVAL;
        setting = row->detail;
        if (setting->parse)
                return setting->parse(settings, value ? value : "", failure);
        return options_parse_flag(value, (bool *)((char *)settings + setting->offset), failure);
}

int settings_set(struct settings *settings, const char *name, const char *value,
                 struct failure *failure)
{
        const struct option_row *row = options_find(settings_options, name, failure);
        struct failure cause;
        int error;

        if (!row)
                return -EINVAL;
        error = settings_take(settings, row->name, value, &cause);
        if (error < 0)
                return failure_set(failure, error, "--%s '%.200s': %s", row->name,
                                   value ? value : "", cause.text);
        return 0;
}

int settings_parse(struct settings *settings, int count, char **arguments, struct failure *failure)
{
        struct option_reader reader = {
                .rows = settings_options, .arguments = arguments, .count = count};
        char *const operands[] = {settings->source, settings->mountpoint};
        const struct option_row *row;
        const char *value;
        size_t operand_count = 0;
        bool has_cache = false;
        int result;

        while ((result = options_next(&reader, &row, &value, failure)) > 0) {
                if (row && row->detail == &cache_setting && !has_cache) {
                        settings_clear_caches(settings);
                        has_cache = true;
                }
                if (row)
                        result = settings_set(settings, row->name, value, failure);
                else if (operand_count < ARRAY_LENGTH(operands))
                        result = copy_path(operands[operand_count++], value, failure);
                else
                        result = failure_set(failure, -EINVAL,
                                             "'%.200s' is one argument too many; give one SOURCE "
                                             "and one MOUNTPOINT",
                                             value);
                if (result < 0)
                        break;
        }
        if (result == 0 && operand_count < ARRAY_LENGTH(operands) &&
            (operand_count > 0 || !settings->config[0]))
                return failure_set(failure, -EINVAL,
                                   "%s missing; write emberfs mount SOURCE MOUNTPOINT",
                                   operand_count ? "MOUNTPOINT is" : "SOURCE and MOUNTPOINT are");
        return result;
}

static void print_arguments(const struct settings *settings, FILE *out)
{
        for (const struct option_row *row = settings_options; row->name; row++) {
                const struct setting *setting = row->detail;
                const bool *flag = (const bool *)((const char *)settings + setting->offset);

                if (setting->print)
                        setting->print(settings, row->name, out);
                else
                        fprintf(out, "--%s=%s%c", row->name, *flag ? "yes" : "no", '\0');
        }
        if (settings->source[0] == '-' || settings->mountpoint[0] == '-')
                fprintf(out, "--%c", '\0');
        fprintf(out, "%s%c%s%c", settings->source, '\0', settings->mountpoint, '\0');
}

char **settings_to_arguments(const struct settings *settings)
{
        /* The rows, with the disks, "--", the two paths and the NULL. */
        const size_t slots = ARRAY_LENGTH(settings_options) + SETTINGS_MAX_DISKS + 4;
        const size_t room = slots * (PATH_MAX + 64);
        char **arguments = calloc(1, slots * sizeof(*arguments) + room);
        char *text = arguments ? (char *)(arguments + slots) : NULL;
        FILE *out = text ? fmemopen(text, room, "w") : NULL;
        long length;

        if (!out) {
                free(arguments);
                return NULL;
        }
        setvbuf(out, NULL, _IONBF, 0);
        print_arguments(settings, out);
        length = ftell(out);
        fclose(out);
        for (size_t count = 0, at = 0; (long)at < length; at += strlen(text + at) + 1)
                arguments[count++] = text + at;
        return arguments;
}

void settings_print_help(FILE *out)
{
        options_print_help(settings_options, out);
}

const char *settings_fixed_difference(const struct settings *a, const struct settings *b)
{
        if (strcmp(a->source, b->source) != 0)
                return "source";
        if (strcmp(a->mountpoint, b->mountpoint) != 0)
                return "mountpoint";
        for (const struct option_row *row = settings_options; row->name; row++) {
                const struct setting *setting = row->detail;

                if (memcmp((const char *)a + setting->offset, (const char *)b + setting->offset,
                           setting->fixed_bytes) != 0)
                        return row->name;
        }
        return NULL;
}

void settings_copy_fixed(struct settings *to, const struct settings *from)
{
        memcpy(to->source, from->source, sizeof(to->source));
        memcpy(to->mountpoint, from->mountpoint, sizeof(to->mountpoint));
        for (const struct option_row *row = settings_options; row->name; row++) {
                const struct setting *setting = row->detail;

                memcpy((char *)to + setting->offset, (const char *)from + setting->offset,
                       setting->fixed_bytes);
        }
}
