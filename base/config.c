#include "base/config.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "config_text.h"

struct reading {
        struct settings *settings;
        config_rule_function *add_rule;
        bool has_cache; /* in this file */
};

static bool is_exact(const struct suggestion *suggestion)
{
        return suggestion->nearest && suggestion->distance == 0;
}

static const char *section_of(const char *key)
{
        return strcmp(key, "rule") == 0 ? "rules" : "mount";
}

static int check_section(const char *name, struct failure *failure)
{
        struct suggestion section = {.typed = name};

        suggestion_offer(&section, "mount");
        suggestion_offer(&section, "rules");
        if (is_exact(&section))
                return 0;
        if (section.nearest)
                return failure_set(failure, -EINVAL, "unknown section [%s]; did you mean [%s]?",
                                   name, section.nearest);
        return failure_set(failure, -EINVAL, "unknown section [%s]; write [mount] or [rules]",
                           name);
}

/* Gives the key as it is spelt in the tables. */
static const char *find_key(const struct config_entry *entry, struct failure *failure)
{
        struct suggestion key = {.typed = entry->key};

        suggestion_offer(&key, "source");
        suggestion_offer(&key, "mountpoint");
        suggestion_offer(&key, "rule");
        for (const struct option_row *row = settings_options; row->name; row++)
                suggestion_offer(&key, row->name);

        bool is_in_place = key.nearest && strcasecmp(entry->section, section_of(key.nearest)) == 0;
        if (is_exact(&key) && is_in_place)
                return key.nearest;
        if (is_exact(&key))
                failure_set(failure, -EINVAL, "%s belongs in [%s]; put that line above it",
                            key.nearest, section_of(key.nearest));
        else if (!entry->section[0])
                failure_set(failure, -EINVAL,
                            "unknown key '%s' before any section; start with [mount]", entry->key);
        else if (is_in_place)
                failure_set(failure, -EINVAL, "unknown key '%s' in [%s]; did you mean %s?",
                            entry->key, entry->section, key.nearest);
        else
                failure_set(failure, -EINVAL, "unknown key '%s' in [%s]; %s", entry->key,
                            entry->section,
                            strcasecmp(entry->section, "rules") == 0
                                    ? "write rule = EXPRESSION ACTION"
                                    : "emberfs mount --help lists the keys");
        return NULL;
}

static int take_rule(struct reading *reading, const struct config_entry *entry,
                     struct failure *failure)
{
        char *rules = reading->settings->rules;
        int result = reading->add_rule
                             ? reading->add_rule(rules, SETTINGS_RULES_BYTES, entry->value, failure)
                             : 0;

        if (result < 0)
                return failure_set(failure, result, "in the rule, %s", failure->text);
        if (result > 0)
                log_warning("warning: %s:%u: in the rule, %s", entry->file, entry->line,
                            failure->text);
        return 0;
}

static int take_setting(struct reading *reading, const char *key, const struct config_entry *entry,
                        struct failure *failure)
{
        struct settings *settings = reading->settings;
        const char *value = entry->value;
        bool is_cache = strcmp(key, "cache") == 0;

        /* The daemon reads it again from another folder. */
        if ((is_cache || settings_place(settings, key)) && value[0] != '/')
                return failure_set(failure, -EINVAL, "not an absolute path; start it with /");
        if (is_cache && !entry->is_quoted &&
            (strstr(value, " /") || strstr(value, "\t/") || strstr(value, ",/") ||
             strstr(value, ":/") || strstr(value, ";/")))
                return failure_set(failure, -EINVAL,
                                   "looks like several folders; give each a cache line of its own, "
                                   "or put one name in quotes");
        if (is_cache && !reading->has_cache)
                settings_clear_caches(settings);
        reading->has_cache |= is_cache;
        return settings_take(settings, key, value, failure);
}

static int take_entry(void *context, const struct config_entry *entry, struct failure *failure)
{
        const char *key;
        int result;

        if (!entry->key)
                return check_section(entry->section, failure);
        key = find_key(entry, failure);
        if (!key)
                return -EINVAL;
        if (strcmp(key, "config") == 0)
                return failure_set(failure, -EINVAL,
                                   "a configuration cannot name another; use drop-in files");
        if (!entry->value[0])
                return failure_set(failure, -EINVAL,
                                   "%s has no value; give it one, or remove the line", key);
        if (strcmp(key, "rule") == 0)
                return take_rule(context, entry, failure);
        result = take_setting(context, key, entry, failure);
        if (result < 0)
                return failure_set(failure, result, "%s '%.200s': %s", key, entry->value,
                                   failure->text);
        return 0;
}

static int read_file(const char *file, struct reading reading, struct failure *failure)
{
        return config_text_read(file, take_entry, &reading, failure);
}

static int is_drop_in(const struct dirent *entry)
{
        return fnmatch("*.conf", entry->d_name, FNM_PERIOD) == 0;
}

/* By bytes, so that no node's locale changes the order. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
        return strcmp((*a)->d_name, (*b)->d_name);
}

static int read_drop_ins(const char *file, struct reading reading, struct failure *failure)
{
        AUTO_FREE struct dirent **entries = NULL;
        char path[PATH_MAX + NAME_MAX + sizeof(".d/")];
        int count, result = 0;

        snprintf(path, sizeof(path), "%s.d", file);
        count = scandir(path, &entries, is_drop_in, compare_names);
        if (count < 0 && errno != ENOENT)
                return failure_set(failure, -errno,
                                   "cannot read the drop-in folder %s: %s; mend or remove it", path,
                                   error_text(errno));
        if (count > CONFIG_MAX_DROP_INS)
                result = failure_set(failure, -E2BIG, "%s has too many drop-ins; keep to %d", path,
                                     CONFIG_MAX_DROP_INS);
        for (int i = 0; i < count; i++) {
                snprintf(path, sizeof(path), "%s.d/%s", file, entries[i]->d_name);
                if (result >= 0)
                        result = read_file(path, reading, failure);
                free(entries[i]);
        }
        return MIN(result, 0);
}

int config_read(const char *file, config_rule_function *add_rule, struct settings *settings,
                struct failure *failure)
{
        const struct reading reading = {.settings = settings, .add_rule = add_rule};
        int result;

        settings_init(settings);
        result = read_file(file, reading, failure);
        /* This is what a failed copy leaves, and it would undo every setting and rule. */
        if (result == 0)
                return failure_set(failure, -EINVAL, "%s is empty; write at least [mount] in it",
                                   file);
        return result < 0 ? result : read_drop_ins(file, reading, failure);
}

/* Symlinks stay, since a new version of the file may come as a new target. */
static int make_absolute(const char *file, char path[PATH_MAX], struct failure *failure)
{
        char folder[PATH_MAX] = "";

        if ((file[0] != '/' && !getcwd(folder, sizeof(folder))) ||
            snprintf(path, PATH_MAX, "%s%s%s", folder, folder[0] && folder[1] ? "/" : "", file) >=
                    PATH_MAX)
                return failure_set(failure, -EINVAL,
                                   "cannot tell where %s is; give its absolute path", file);
        return 0;
}

int config_merge(char **arguments, config_rule_function *add_rule, struct settings *settings,
                 struct failure *failure)
{
        char file[PATH_MAX];
        int count = 0, result;

        if (!settings->config[0])
                return 0;
        while (arguments[count])
                count++;
        result = make_absolute(settings->config, file, failure);
        if (result == 0)
                result = config_read(file, add_rule, settings, failure);
        if (result == 0)
                result = settings_parse(settings, count, arguments, failure);
        if (result == 0)
                result = settings_take(settings, "config", file, failure);
        if (result < 0)
                return result;
        if (!settings->source[0] || !settings->mountpoint[0])
                return failure_set(failure, -EINVAL,
                                   "%s names no %s; add it to [mount], or give SOURCE MOUNTPOINT",
                                   file, settings->source[0] ? "mountpoint" : "source");
        return 0;
}
