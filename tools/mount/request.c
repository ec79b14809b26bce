#include "request.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/config.h"

/* clang-format off */
static const char *const without_effect[] = {
        /* For mount(8), systemd and the like */
        "", "defaults", "auto", "noauto", "nofail", "_netdev", "[xX]-*", "comment=*", "user",
        "user=*", "users", "nouser", "owner", "group", "helper=*", "uhelper=*", "silent", "loud",
        /* Every mount is nosuid and nodev. */
        "suid", "nosuid", "dev", "nodev",
        /* Times are the source's. */
        "*atime", "lazytime", "nolazytime",
        /* What a mount is anyway */
        "async", "nomand", "iversion", "noiversion",
};
/* clang-format on */

/* The last of a pair counts. mount(8) passes rw unasked, so the first of each only takes back the
 * second, and leaves the configuration file its say. */
static const struct {
        const char *off, *on, *setting;
} pairs[] = {{"rw", "ro", "read-only"}, {"exec", "noexec", "no-exec"}};

PRINTF_LIKE(3, 4)
static int add(struct request *request, struct failure *failure, const char *format, ...)
{
        va_list values;
        char *argument;
        int length;

        va_start(values, format);
        length = vasprintf(&argument, format, values);
        va_end(values);
        if (length < 0)
                return failure_set(failure, -ENOMEM, "out of memory; free some, and try again");
        request->arguments[request->count++] = argument;
        return 0;
}

/* As strsep(), and takes the quotes out. */
static char *next_option(char **rest)
{
        char *option = *rest, *from = option, *to = option;
        bool is_quoted = false;

        for (; *from && (is_quoted || *from != ','); from++) {
                if (*from == '"')
                        is_quoted = !is_quoted;
                else
                        *to++ = *from;
        }
        *rest = *from ? from + 1 : NULL;
        *to = '\0';
        return option;
}

static bool read_standard(struct request *request, const char *option, bool is_on[])
{
        request->needs_network |= strcmp(option, "_netdev") == 0;
        for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++) {
                if (strcmp(option, pairs[i].on) == 0 || strcmp(option, pairs[i].off) == 0) {
                        is_on[i] = strcmp(option, pairs[i].on) == 0;
                        return true;
                }
        }
        for (size_t i = 0; i < ARRAY_LENGTH(without_effect); i++)
                if (fnmatch(without_effect[i], option, 0) == 0)
                        return true;
        request->is_remount |= strcmp(option, "remount") == 0;
        return request->is_remount;
}

static int read_own(struct request *request, char *value, struct failure *failure)
{
        const char *name = strsep(&value, "=");
        const struct option_row *row = options_find(settings_options, name, NULL);
        struct suggestion suggestion = {.typed = name};

        if (!row && request->is_sloppy)
                return 0;
        if (!row) {
                for (row = settings_options; row->name; row++)
                        suggestion_offer(&suggestion, row->name);
                if (suggestion.nearest)
                        return failure_set(failure, -EINVAL,
                                           "unknown mount option '%.64s'; did you mean %s?", name,
                                           suggestion.nearest);
                return failure_set(failure, -EINVAL,
                                   "unknown mount option '%.64s'; see 'emberfs mount --help'",
                                   name);
        }
        if (strcmp(row->name, "foreground") == 0)
                return failure_set(failure, -EINVAL,
                                   "with 'foreground', mount would never return; leave it out, or "
                                   "run 'emberfs mount'");
        if (row->placeholder && !value)
                return failure_set(failure, -EINVAL, "'%s' needs a value; write %s=%s", row->name,
                                   row->name, row->placeholder);
        if (request->count == REQUEST_MAX_OPTIONS)
                return failure_set(failure, -EINVAL, "too many mount options; give at most %d",
                                   REQUEST_MAX_OPTIONS);
        return add(request, failure, "--%s=%s", row->name, value ? value : "yes");
}

static int read_options(struct request *request, const char *options, struct failure *failure)
{
        AUTO_FREE char *text = strdup(options);
        bool is_on[ARRAY_LENGTH(pairs)] = {false};
        int result = 0;

        if (!text)
                return failure_set(failure, -ENOMEM, "out of memory; free some, and try again");
        for (char *rest = text; rest;) {
                char *option = next_option(&rest);

                if (!read_standard(request, option, is_on) && result == 0)
                        result = read_own(request, option, failure);
        }
        for (size_t i = 0; result == 0 && i < ARRAY_LENGTH(pairs); i++)
                if (is_on[i])
                        result = add(request, failure, "--%s", pairs[i].setting);
        return result;
}

static int add_operands(struct request *request, const char *source, const char *mountpoint,
                        struct failure *failure)
{
        const char *const words[] = {"--foreground=no", "--", source, mountpoint};
        int result = 0;

        for (size_t i = 0; result == 0 && i < ARRAY_LENGTH(words); i++)
                result = add(request, failure, "%s", words[i]);
        return result;
}

/* The last one counts. NULL if there is none. */
static const char *find_configuration(const struct request *request)
{
        static const char prefix[] = "--config=";

        for (int i = request->count - 1; i >= 0; i--)
                if (strncmp(request->arguments[i], prefix, strlen(prefix)) == 0)
                        return request->arguments[i] + strlen(prefix);
        return NULL;
}

int request_read(struct request *request, const char *source, const char *mountpoint,
                 const char *options, struct failure *failure)
{
        struct settings *settings = &request->settings;
        int result = read_options(request, options, failure);
        const char *file = find_configuration(request);

        if (request->is_remount)
                return 0;
        settings_init(settings);
        if (result == 0 && file)
                result = config_read(file, NULL, settings, failure);
        if (result < 0)
                return result;
        if (strcmp(source, "none") == 0)
                source = settings->source;
        if (!*source)
                return failure_set(
                        failure, -EINVAL,
                        "there is no source; name its folder, or a config=FILE that does");
        result = add_operands(request, source, mountpoint, failure);
        if (result < 0)
                return result;
        return settings_parse(settings, request->count, request->arguments, failure);
}

void request_clear(struct request *request)
{
        while (request->count > 0)
                free(take_pointer(&request->arguments[--request->count]));
}
