#include "rule.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int refuse_length(struct failure *failure)
{
        return failure_set(failure, -EINVAL,
                           "the rule is too long; keep it to %d bytes, or split it into several",
                           RULE_MAX_BYTES);
}

static int write_line(struct rule *rule, struct failure *failure)
{
        size_t length = 0;
        FILE *out = open_memstream(&rule->line, &length);

        if (!out)
                return -ENOMEM;
        print_expression(rule, out);
        rule->expression_bytes = (size_t)ftell(out);
        fputc(' ', out);
        action_print(rule, out);
        bool lost = ferror(out);
        if (fclose(out) != 0 || lost || !rule->line)
                return -ENOMEM;
        /* Units can make it longer than it was typed, and it must be readable again. */
        return length > RULE_MAX_BYTES ? refuse_length(failure) : 0;
}

static int fill(struct rule *rule, struct scanner *scanner)
{
        atomic_init(&rule->references, 1);
        rule->revalidate_ns = REVALIDATE_UNSET;

        int result = scanner_check_text(*scanner);
        if (result == 0)
                result = expression_parse(scanner, rule);
        if (result == 0)
                result = action_parse(scanner, rule);
        return result == 0 ? write_line(rule, scanner->failure) : result;
}

int rule_parse(const char *line, const struct rule_warnings *warnings, struct rule **parsed,
               struct failure *failure)
{
        struct scanner scanner = {line, line, warnings, failure};

        if (strnlen(line, RULE_MAX_BYTES + 1) > RULE_MAX_BYTES)
                return refuse_length(failure);
        struct rule *rule = calloc(1, sizeof(*rule));
        int result = rule ? fill(rule, &scanner) : -ENOMEM;
        if (result < 0) {
                rule_release(rule);
                return result == -ENOMEM ? failure_set(failure, result, "out of memory") : result;
        }
        *parsed = rule;
        return 0;
}

void rule_release(struct rule *rule)
{
        if (!rule || atomic_fetch_sub(&rule->references, 1) > 1)
                return;
        free(rule->conditions);
        free(rule->values);
        free(rule->patterns);
        free(rule->line);
        free(rule);
}

const char *rule_line(const struct rule *rule)
{
        return rule->line;
}

size_t rule_expression_bytes(const struct rule *rule)
{
        return rule->expression_bytes;
}

const char *rule_action(const struct rule *rule)
{
        return rule->treatment.bypass ? "bypass" : rule->treatment.pinned ? "pin" : "cache";
}
