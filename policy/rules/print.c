#include <inttypes.h>

#include "base/clock.h"
#include "rule.h"

/* A unit is `step` of the one before it. The last has no name. */
struct scale {
        const char *name;
        unsigned step;
};

static void print_scaled(uint64_t number, const struct scale *unit, FILE *out)
{
        for (; number > 0 && unit[1].name && number % unit[1].step == 0; unit++)
                number /= unit[1].step;
        fprintf(out, "%" PRIu64 "%s", number, unit->name);
}

void print_size(uint64_t size_bytes, FILE *out)
{
        static const struct scale units[] = {{"B", 1},    {"K", 1024}, {"M", 1024}, {"G", 1024},
                                             {"T", 1024}, {"P", 1024}, {"E", 1024}, {0}};

        print_scaled(size_bytes, units, out);
}

void print_time(uint64_t time_ns, FILE *out)
{
        static const struct scale units[] = {{"ns", 1}, {"us", 1000}, {"ms", 1000}, {"s", 1000},
                                             {"m", 60}, {"h", 60},    {"d", 24},    {0}};

        if (time_ns == 0)
                fputs("0s", out);
        else
                print_scaled(time_ns, units, out);
}

void print_condition(const struct condition *condition, FILE *out)
{
        fprintf(out, "%s%c", key_name(condition->key), condition->relation);
        for (unsigned i = 0; i < condition->value_count; i++) {
                const struct value *value = &condition->values[i];

                fputc(i ? ' ' : '{', out);
                if (value->pattern)
                        fputs(value->pattern, out);
                else if (condition->key == RULE_KEY_SIZE)
                        print_size(value->number, out);
                else if (condition->key == RULE_KEY_MTIME)
                        print_time(value->number, out);
                else
                        fprintf(out, "%" PRIu64, value->number);
        }
        fputc('}', out);
}

void print_expression(const struct rule *rule, FILE *out)
{
        for (unsigned i = 0; i < rule->condition_count; i++) {
                if (i > 0)
                        fputc(rule->conditions[i - 1].ends_alternative ? ',' : '&', out);
                print_condition(&rule->conditions[i], out);
        }
}
