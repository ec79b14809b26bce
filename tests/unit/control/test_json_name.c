#include "../unit.h"
#include "base/json_name.h"

static void assert_written_as(const char *name, const char *text)
{
        AUTO_JSON json_t *value = json_name(name);

        ck_assert_str_eq(json_string_value(value), text);
}

START_TEST(only_what_must_be_is_escaped)
{
        assert_written_as("caf\xc3\xa9 a\\b \\x41\n", "caf\xc3\xa9 a\\b \\x41\n");
        assert_written_as("caf\xe9", "caf\\xe9");
        assert_written_as("\\xe9", "\\x5cxe9");
}
END_TEST

START_TEST(every_name_comes_back_through_json)
{
        static const char letters[] = "\\x5c\x80\xa0\xc0\xed\xf0\xf4";
        const int base = sizeof(letters) - 1;

        for (int number = 0; number < base * base * base * base * base; number++) {
                char name[6] = {0}, back[sizeof(name)];
                AUTO_JSON json_t *value = NULL;
                AUTO_JSON json_t *checked = NULL;

                for (int i = 0, rest = number; i < 5; i++, rest /= base)
                        name[i] = letters[rest % base];
                value = json_name(name);
                checked = json_string(json_string_value(value));
                if (json_name_read(checked, back, sizeof(back)) < 0 || strcmp(name, back) != 0)
                        ck_abort_msg("name %d is lost", number);
        }
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, only_what_must_be_is_escaped);
        tcase_add_test(tests, every_name_comes_back_through_json);
}
