/* What follows a rule's expression: cache, bypass or pin, and options. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/units.h"
#include "rule.h"

#define VALUE_BYTES 64
#define MAX_PRIORITY 100
#define MAX_ADMIT_AFTER 255

enum option {
        PRIORITY,
        QUOTA,
        USER_QUOTA,
        ADMIT_AFTER,
        EXPIRE,
        REVALIDATE,
        ON_WRITE,
        FIRST
};

const struct option_row rule_options[] = {RULE_OPTION_ROWS, {0}};

static bool read_whole(const char *text, long least, long most, int *number)
{
        char *end;
        long found = strtol(text, &end, 10);

        *number = (int)found;
        return end != text && !*end && found >= least && found <= most;
}

static bool read_revalidate(const char *text, int64_t *revalidate_ns)
{
        *revalidate_ns = strcasecmp(text, "never") == 0 ? FOREVER_NS : 0;
        return *revalidate_ns || strcasecmp(text, "always") == 0 ||
               units_parse_time(text, revalidate_ns) == 0;
}

/* Returns NULL, or what the option takes. */
static const char *set_option(struct rule *rule, enum option option, const char *text)
{
        struct treatment *treatment = &rule->treatment;
        uint64_t *quota = option == QUOTA ? &treatment->quota_bytes : &treatment->user_quota_bytes;
        int opens;

        switch (option) {
        case PRIORITY:
                return read_whole(text, -MAX_PRIORITY, MAX_PRIORITY, &treatment->priority)
                               ? NULL
                               : "a whole number from -100 to 100";
        case QUOTA:
        case USER_QUOTA:
                return units_parse_size(text, quota) == 0 && *quota > 0
                               ? NULL
                               : "a size above 0, like 500G";
        case ADMIT_AFTER:
                if (!read_whole(text, 0, MAX_ADMIT_AFTER, &opens))
                        return "a number of opens, up to 255";
                treatment->admit_after = (unsigned)opens;
                return NULL;
        case EXPIRE:
                return units_parse_time(text, &treatment->expire_ns) == 0 &&
                                       treatment->expire_ns > 0
                               ? NULL
                               : "a time above 0, like 12h";
        case REVALIDATE:
                return read_revalidate(text, &rule->revalidate_ns)
                               ? NULL
                               : "always, never, or a time like 30s";
        default:
                return options_parse_flag(*text ? text : NULL, &treatment->on_write, NULL) == 0
                               ? NULL
                               : "only yes or no";
        }
}

static const char *find_objection(const struct rule *rule, enum option option)
{
        if (option == FIRST)
                return "is for policy add; in a file, move the line to the top";
        if (option == REVALIDATE)
                return rule->keys == RULE_KEY_PATH
                               ? NULL
                               : "goes with no key but path, since a lookup knows nothing else; "
                                 "give it a rule of its own";
        if (rule->treatment.bypass)
                return "has no meaning with bypass, which caches nothing; leave it out";
        if (rule->treatment.pinned && option == EXPIRE)
                return "has no meaning with pin, which keeps the data; use cache, or emberfs pin "
                       "--lease";
        return NULL;
}

/* A value lasts until the next option, so "2 days" is one. */
static bool take_value(struct scanner *scanner, char value[VALUE_BYTES])
{
        const char *end = strstr(scanner->at, "--");
        size_t length = end ? (size_t)(end - scanner->at) : strlen(scanner->at);
        const char *start = scanner->at;

        scanner->at += length;
        while (length > 0 && (start[length - 1] == ' ' || start[length - 1] == '\t'))
                length--;
        snprintf(value, VALUE_BYTES, "%.*s", (int)length, start);
        return length < VALUE_BYTES;
}

static int parse_option(struct scanner *scanner, struct rule *rule)
{
        const struct scanner start = *scanner;
        char name[WORD_BYTES], value[VALUE_BYTES];
        struct failure unknown;

        if (strncmp(scanner->at, "--", 2) != 0)
                return scanner_refuse(scanner, "expected an option, like --quota 500G");
        scanner->at += 2;
        scanner->at += scanner_peek_word(scanner, name);
        const struct option_row *row = options_find(rule_options, name, &unknown);
        if (!row)
                return scanner_refuse(&start, "%s", unknown.text);
        enum option option = (enum option)(row - rule_options);
        const char *objection = find_objection(rule, option);
        if (objection)
                return scanner_refuse(&start, "--%s %s", row->name, objection);

        scanner->at += scanner_skip_blanks(scanner) == '=';
        scanner_skip_blanks(scanner);
        const struct scanner at_value = *scanner;
        const char *wanted =
                take_value(scanner, value) ? set_option(rule, option, value) : "a shorter value";
        return wanted ? scanner_refuse(&at_value, "--%s takes %s", row->name, wanted) : 0;
}

int action_parse(struct scanner *scanner, struct rule *rule)
{
        char word[WORD_BYTES];
        int result = 0;

        scanner_skip_blanks(scanner);
        size_t length = scanner_peek_word(scanner, word);
        rule->treatment.bypass = strcmp(word, "bypass") == 0;
        rule->treatment.pinned = strcmp(word, "pin") == 0;
        if (!rule->treatment.bypass && !rule->treatment.pinned && strcmp(word, "cache") != 0)
                return scanner_refuse(scanner, "expected & or a comma and another condition, or "
                                               "the action: cache, bypass or pin");
        scanner->at += length;
        while (result == 0 && scanner_skip_blanks(scanner))
                result = parse_option(scanner, rule);
        return result;
}

static void print_option(enum option option, void (*print)(uint64_t, FILE *), uint64_t value,
                         FILE *out)
{
        if (value == 0)
                return;
        fprintf(out, " --%s ", rule_options[option].name);
        print(value, out);
}

void action_print(const struct rule *rule, FILE *out)
{
        const struct treatment *treatment = &rule->treatment;

        fputs(rule_action(rule), out);
        if (treatment->priority)
                fprintf(out, " --priority %d", treatment->priority);
        print_option(QUOTA, print_size, treatment->quota_bytes, out);
        print_option(USER_QUOTA, print_size, treatment->user_quota_bytes, out);
        if (treatment->admit_after)
                fprintf(out, " --admit-after %u", treatment->admit_after);
        print_option(EXPIRE, print_time, (uint64_t)treatment->expire_ns, out);
        if (rule->revalidate_ns == 0 || rule->revalidate_ns == FOREVER_NS)
                fprintf(out, " --revalidate %s", rule->revalidate_ns ? "never" : "always");
        else if (rule->revalidate_ns != REVALIDATE_UNSET)
                print_option(REVALIDATE, print_time, (uint64_t)rule->revalidate_ns, out);
        if (treatment->on_write)
                fputs(" --on-write", out);
}
