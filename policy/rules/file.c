/* The rule file: one rule a line, with comments and blank lines. */
#include <assert.h>
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/settings.h"
#include "set.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REPEAT_WARNING "this repeats an earlier rule, and is left out"

static_assert(SETTINGS_RULES_BYTES > RULES_MAX_TOTAL_BYTES, "the settings hold any set");

struct import {
        const struct rule_set *before;
        struct rule_set *set;
        const struct rule_warnings *warnings;
        unsigned line_number;
        bool configures;
};

static void warn_of_line(void *context, const char *text)
{
        const struct import *import = context;
        struct failure message;

        if (!import->warnings)
                return;
        failure_set(&message, -EINVAL, "line %u: %s", import->line_number, text);
        import->warnings->warn(import->warnings->context, message.text);
}

/* Within braces a # belongs to a name. */
static void cut_comment(char *line)
{
        bool in_braces = false;

        for (char *at = line; *at; at++) {
                if (*at == '\\' && at[1]) {
                        at++;
                } else if (*at == '{' || *at == '}') {
                        in_braces = *at == '{';
                } else if (*at == '#' && !in_braces) {
                        *at = '\0';
                        return;
                }
        }
}

static int import_line(struct import *import, char *line, struct failure *failure)
{
        struct rule *rule = NULL;

        /* Files that were joined have one on later lines too. */
        if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
                line += strlen(BYTE_ORDER_MARK);
        cut_comment(line);
        if (!line[strspn(line, " \t")])
                return 0;
        int result =
                rule_parse(line, &(struct rule_warnings){warn_of_line, import}, &rule, failure);
        if (result == 0 && rule_set_find(import->set, rule, import->configures)) {
                warn_of_line(import, REPEAT_WARNING);
        } else if (result == 0) {
                result = rule_set_append(import->set, rule,
                                         rule_set_find(import->before, rule, import->configures),
                                         failure);
                import->set->configured_count += result == 0 && import->configures;
        }
        rule_release(rule);
        return result;
}

static int import_lines(struct import *import, char *text, struct failure *failure)
{
        while (*text) {
                char *end = text + strcspn(text, "\r\n");
                char *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
                struct failure cause;

                *end = '\0';
                import->line_number++;
                int result = import_line(import, text, &cause);
                if (result < 0)
                        return failure_set(failure, result, "line %u: %s", import->line_number,
                                           cause.text);
                text = next;
        }
        return 0;
}

int rule_set_import(const struct rule_set *set, const char *text, size_t length, bool append,
                    const struct rule_warnings *warnings, struct rule_set **changed,
                    struct failure *failure)
{
        if (length > RULES_MAX_FILE_BYTES)
                return failure_set(failure, -E2BIG, "too large for a rule file; keep it to %d MiB",
                                   (int)(RULES_MAX_FILE_BYTES / MIB));
        if (memchr(text, '\0', length))
                return failure_set(failure, -EINVAL,
                                   "holds NUL bytes, as UTF-16 does; save it as UTF-8 text");

        AUTO_FREE char *copy = strndup(text, length);
        struct import import = {set, rule_set_create(rule_set_last_id(set)), warnings, 0, false};
        int result = copy && import.set ? 0 : -ENOMEM;
        if (result == 0 && append)
                result = rule_set_append_added(import.set, set, 0, failure);
        if (result == 0)
                result = import_lines(&import, copy, failure);
        if (result == 0)
                result = rule_set_append_configured(import.set, set, failure);
        return rule_set_finish(import.set, result, changed, failure);
}

int rule_set_configure(const struct rule_set *set, const char *text, struct rule_set **changed,
                       struct failure *failure)
{
        AUTO_FREE char *copy = strdup(text);
        struct import import = {set, rule_set_create(rule_set_last_id(set)), NULL, 0, true};
        int result =
                copy && import.set ? rule_set_append_added(import.set, set, 0, failure) : -ENOMEM;

        if (result == 0)
                result = import_lines(&import, copy, failure);
        return rule_set_finish(import.set, result, changed, failure);
}

static void keep_first(void *warning, const char *text)
{
        if (!((struct failure *)warning)->text[0])
                failure_set(warning, -EINVAL, "%s", text);
}

static int append_line(char *text, size_t size, const char *line, struct failure *warning,
                       struct failure *failure)
{
        size_t length = strlen(line), used = 0;
        unsigned count = 0;

        for (; text[used]; used += strcspn(text + used, "\n") + 1, count++)
                if (strncmp(text + used, line, length) == 0 && text[used + length] == '\n')
                        return failure_set(warning, 0, REPEAT_WARNING);
        if (count == RULES_MAX_COUNT || used + length + 1 >= size)
                return rule_set_refuse_size(failure);
        snprintf(text + used, size - used, "%s\n", line);
        return 0;
}

int rule_text_append(char *text, size_t size, const char *line, struct failure *failure)
{
        struct failure warning = {""};
        struct rule *rule = NULL;
        int result =
                rule_parse(line, &(struct rule_warnings){keep_first, &warning}, &rule, failure);

        if (result == 0)
                result = append_line(text, size, rule->line, &warning, failure);
        rule_release(rule);
        return result == 0 && warning.text[0] ? failure_set(failure, 1, "%s", warning.text)
                                              : result;
}

void rule_set_export(const struct rule_set *set, FILE *out)
{
        for (unsigned i = 0; i < rule_set_count(set); i++)
                fprintf(out, "%s\n", set->rules[i]->line);
}
