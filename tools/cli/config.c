#include "base/config.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/json_name.h"
#include "output.h"
#include "policy/rules.h"

/* Takes the value. `cache` and `rule` have lists, and other keys one string. */
static int put(json_t *keys, const char *key, json_t *value)
{
        json_t *list = json_object_get(keys, key);

        return json_is_array(list) ? json_array_append_new(list, value)
                                   : json_object_set_new(keys, key, value);
}

static json_t *place(const char *path)
{
        return path[0] ? json_name(path) : json_null();
}

/* Cuts up the rules. Returns NULL without memory. */
static json_t *describe(struct settings *settings)
{
        AUTO_FREE char **arguments = settings_to_arguments(settings);
        AUTO_JSON json_t *keys = json_pack("{sosos[]}", "source", place(settings->source),
                                           "mountpoint", place(settings->mountpoint), "cache");
        bool failed = !arguments || !keys;
        char *rest = NULL;

        for (char **at = arguments; !failed && strncmp(*at, "--", 2) == 0; at++) {
                char *value = strchr(*at, '=');

                *value++ = '\0';
                failed = put(keys, *at + 2, json_name(value)) < 0;
        }
        failed = failed || put(keys, "rule", json_array()) < 0;
        for (char *rule = strtok_r(settings->rules, "\n", &rest); rule && !failed;
             rule = strtok_r(NULL, "\n", &rest))
                failed = put(keys, "rule", json_name(rule)) < 0;
        return failed ? NULL : take_pointer(&keys);
}

/* With a key, as a line that reads back as the same value. */
static void print_value(const char *key, const json_t *value)
{
        char text[CONFIG_MAX_LINE_BYTES];

        if (json_name_read(value, text, sizeof(text)) < 0)
                return;
        if (!key) {
                puts(text);
                return;
        }
        bool is_odd_path = text[0] == '/' && strpbrk(text, " \t,:;");
        const char *quote = !is_odd_path ? "" : strchr(text, '"') ? "'" : "\"";

        printf("%s = %s", key, quote);
        output_escaped(stdout, text);
        puts(quote);
}

static void print_values(const char *key, const json_t *values)
{
        if (!json_is_array(values))
                print_value(key, values);
        for (size_t i = 0; i < json_array_size(values); i++)
                print_value(key, json_array_get(values, i));
}

static void print_all(json_t *keys)
{
        const char *key;
        json_t *values;

        puts("[mount]");
        json_object_foreach (keys, key, values) {
                if (strcmp(key, "rule") == 0 && json_array_size(values))
                        puts("\n[rules]");
                print_values(key, values);
        }
}

static enum exit_code print_one(const struct invocation *invocation, json_t *keys,
                                const char *typed)
{
        struct suggestion wanted = {.typed = typed};
        const char *key;
        json_t *values;

        json_object_foreach (keys, key, values)
                suggestion_offer(&wanted, key);
        if (!wanted.nearest)
                return complain(EXIT_USAGE, "unknown key '%s'; leave --get out to see them all",
                                typed);
        if (wanted.distance > 0)
                return complain(EXIT_USAGE, "unknown key '%s'; did you mean %s?", typed,
                                wanted.nearest);
        values = json_object_get(keys, wanted.nearest);
        if (json_is_null(values))
                return complain(EXIT_FAILED, "%s names no %s; add it to [mount]",
                                invocation->operands[0], wanted.nearest);
        if (invocation_option(invocation, "json")) {
                AUTO_JSON json_t *only = json_pack("{sO}", wanted.nearest, values);

                return output_json(only);
        }
        print_values(NULL, values);
        return EXIT_DONE;
}

static enum exit_code run(const struct invocation *invocation)
{
        static struct settings settings;
        const char *wanted = invocation_option(invocation, "get");
        AUTO_JSON json_t *keys = NULL;
        struct failure failure;

        if (config_read(invocation->operands[0], rule_text_append, &settings, &failure) < 0)
                return complain(EXIT_FAILED, "%s", failure.text);
        keys = describe(&settings);
        if (!keys)
                return output_no_memory();
        if (wanted)
                return print_one(invocation, keys, wanted);
        if (invocation_option(invocation, "json"))
                return output_json(keys);
        print_all(keys);
        return EXIT_DONE;
}

static const struct option_row options[] = {
        {.name = "get", .placeholder = "KEY", .help = "Print only this key's values, one a line"},
        JSON_OPTION,
        {0},
};

const struct command command_config = {
        .name = "config",
        .operands = "FILE",
        .min_operands = 1,
        .max_operands = 1,
        .options = options,
        .summary = "Check a configuration with its drop-ins, and print its settings",
        .example = "/etc/emberfs/data.conf",
        .run = run,
};
