#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/macros.h"

#define MINUTE_NS (60 * SECOND_NS)
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)
#define FRACTION_SCALE UINT64_C(1000000000000000)

struct unit {
        const char *names; /* separated by spaces */
        uint64_t factor;
};

static const struct unit size_units[] = {
        {"b byte bytes", 1},        {"k kb kib ki", KIB},
        {"m mb mib mi", MIB},       {"g gb gib gi", GIB},
        {"t tb tib ti", GIB << 10}, {"p pb pib pi", GIB << 20},
        {"e eb eib ei", GIB << 30}, {0},
};

/* In each table, the first is the unit of a bare number. */
static const struct unit time_units[] = {
        {"s sec secs second seconds", SECOND_NS},
        {"ns", 1},
        {"us", 1000},
        {"ms", MILLISECOND_NS},
        {"m min mins minute minutes", MINUTE_NS},
        {"h hr hrs hour hours", HOUR_NS},
        {"d day days", DAY_NS},
        {"w week weeks", 7 * DAY_NS},
        {"y year years", 365 * DAY_NS},
        {0},
};

static const struct unit percent_units[] = {{"%", FRACTION_SCALE / 100}, {0}};

static const char *skip_blanks(const char *text)
{
        return text + strspn(text, " \t\r\n");
}

static bool is_among(const char *word, size_t length, const char *names)
{
        while (*names) {
                if (strcspn(names, " ") == length && strncasecmp(names, word, length) == 0)
                        return true;
                names = skip_blanks(names + strcspn(names, " "));
        }
        return false;
}

/* Reads a number and its unit, and moves past them. Whole-number arithmetic keeps it exact. */
static int read_quantity(const char **text, const struct unit *units, uint64_t *quantity)
{
        const char *at = skip_blanks(*text);
        uint64_t whole = 0, fraction = 0, part;
        size_t length;

        if (!isdigit((unsigned char)at[*at == '.']))
                return -EINVAL;
        for (; isdigit((unsigned char)*at); at++)
                if (__builtin_mul_overflow(whole, 10, &whole) ||
                    __builtin_add_overflow(whole, *at - '0', &whole))
                        return -ERANGE;
        if (*at == '.')
                for (uint64_t place = FRACTION_SCALE / 10; isdigit((unsigned char)*++at);
                     place /= 10)
                        fraction += place * (uint64_t)(*at - '0');
        at = skip_blanks(at);
        length = strcspn(at, "0123456789 \t\r\n");
        if (length == 0 && *at)
                return -EINVAL;
        while (length > 0 && units->names && !is_among(at, length, units->names))
                units++;
        if (!units->names)
                return -EINVAL;
        part = (uint64_t)((__uint128_t)fraction * units->factor / FRACTION_SCALE);
        if (__builtin_mul_overflow(whole, units->factor, quantity) ||
            __builtin_add_overflow(*quantity, part, quantity))
                return -ERANGE;
        *text = skip_blanks(at + length);
        return 0;
}

static int parse_quantity(const char *text, const struct unit *units, uint64_t most,
                          uint64_t *result)
{
        uint64_t quantity;
        int error = read_quantity(&text, units, &quantity);

        if (error < 0)
                return error;
        if (*text)
                return -EINVAL;
        if (quantity > most)
                return -ERANGE;
        *result = quantity;
        return 0;
}

int units_parse_size(const char *text, uint64_t *size_bytes)
{
        return parse_quantity(text, size_units, INT64_MAX, size_bytes);
}

int units_parse_percent(const char *text, double *percent)
{
        uint64_t share;
        int error = parse_quantity(text, percent_units, FRACTION_SCALE, &share);

        if (error == 0)
                *percent = (double)share / (double)percent_units[0].factor;
        return error;
}

int units_parse_time(const char *text, int64_t *time_ns)
{
        int64_t total_ns = 0;

        do {
                uint64_t part_ns;
                int error = read_quantity(&text, time_units, &part_ns);

                if (error < 0)
                        return error;
                if (__builtin_add_overflow(total_ns, part_ns, &total_ns))
                        return -ERANGE;
        } while (*text);
        *time_ns = total_ns;
        return 0;
}

int units_parse_switch(const char *text, bool *on)
{
        const char *word = skip_blanks(text);
        size_t length = strcspn(word, " \t\r\n");

        if (*skip_blanks(word + length) || !is_among(word, length, "yes on true 1 no off false 0"))
                return -EINVAL;
        *on = is_among(word, length, "yes on true 1");
        return 0;
}

struct units_text units_size(uint64_t size_bytes)
{
        struct units_text result;
        double scaled = (double)size_bytes / 1024;
        const char *prefix = "KMGTPE";

        for (; scaled >= 1023.95; prefix++)
                scaled /= 1024;
        if (size_bytes < KIB)
                snprintf(result.text, sizeof(result.text), "%" PRIu64 " B", size_bytes);
        else
                snprintf(result.text, sizeof(result.text), "%.1f %ciB", scaled, *prefix);
        return result;
}

struct units_text units_count(uint64_t count)
{
        struct units_text result = {0};
        char digits[24];
        int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

        for (int from = 0, to = 0; from < length; from++) {
                if (from > 0 && (length - from) % 3 == 0)
                        result.text[to++] = ',';
                result.text[to++] = digits[from];
        }
        return result;
}

struct units_text units_percent(double percent)
{
        struct units_text result = {"100%"};
        int tenths = (int)(MIN(percent, 100) * 10);

        if (percent < 100)
                snprintf(result.text, sizeof(result.text), "%d.%d%%", tenths / 10, tenths % 10);
        return result;
}
