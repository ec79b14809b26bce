#include <errno.h>

#include "../unit.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/units.h"

START_TEST(sizes_are_read_as_people_type_them)
{
        static const struct {
                const char *text;
                uint64_t size_bytes;
        } cases[] = {
                {"500G", 500 * GIB},    {"500gb", 500 * GIB},
                {"1.5TiB", 1536 * GIB}, {" 2 m\r\n", 2 * MIB},
                {".5k", 512},           {"9007199254740993", UINT64_C(9007199254740993)},
        };

        for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
                uint64_t size_bytes = 0;

                ck_assert_int_eq(units_parse_size(cases[i].text, &size_bytes), 0);
                ck_assert_uint_eq(size_bytes, cases[i].size_bytes);
        }
}
END_TEST

START_TEST(what_is_no_size_is_refused)
{
        static const char *const cases[] = {"",   ".",   "G",   "-1G",   "1,5G", "1e3",
                                            "5X", "1G2", "1 2", "1.2.3", "nan"};
        uint64_t size_bytes;

        for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
                ck_assert_msg(units_parse_size(cases[i], &size_bytes) == -EINVAL, "%s", cases[i]);
        ck_assert_int_eq(units_parse_size("16E", &size_bytes), -ERANGE);
        ck_assert_int_eq(units_parse_size("99999999999999999999", &size_bytes), -ERANGE);
}
END_TEST

START_TEST(times_add_up_their_parts)
{
        int64_t time_ns;

        ck_assert_int_eq(units_parse_time("1h 30M", &time_ns), 0);
        ck_assert_int_eq(time_ns, 5400 * SECOND_NS);
        ck_assert_int_eq(units_parse_time("0.25", &time_ns), 0);
        ck_assert_int_eq(time_ns, 250 * MILLISECOND_NS);
        ck_assert_int_eq(units_parse_time("200y200y", &time_ns), -ERANGE);
        ck_assert_int_eq(units_parse_time("soon", &time_ns), -EINVAL);
}
END_TEST

START_TEST(percents_end_at_the_whole)
{
        double percent;

        ck_assert_int_eq(units_parse_percent("99.5 %", &percent), 0);
        ck_assert_double_eq(percent, 99.5);
        ck_assert_int_eq(units_parse_percent("100.01", &percent), -ERANGE);
        ck_assert(strcmp(units_percent(99.999).text, "99.9%") == 0);
}
END_TEST

START_TEST(figures_are_printed_with_units)
{
        ck_assert(strcmp(units_size(1023).text, "1023 B") == 0);
        ck_assert(strcmp(units_size(MIB - 1).text, "1.0 MiB") == 0);
        ck_assert(strcmp(units_size(UINT64_MAX).text, "16.0 EiB") == 0);
        ck_assert(strcmp(units_count(1234567).text, "1,234,567") == 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, sizes_are_read_as_people_type_them);
        tcase_add_test(tests, what_is_no_size_is_refused);
        tcase_add_test(tests, times_add_up_their_parts);
        tcase_add_test(tests, percents_end_at_the_whole);
        tcase_add_test(tests, figures_are_printed_with_units);
}
