#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "../unit.h"
#include "base/failure.h"
#include "base/log.h"

static const char *logged(int level, const char *text)
{
        static char output[2 * PIPE_BUF];
        int standard_error = dup(STDERR_FILENO);
        int ends[2];

        ck_assert_int_eq(pipe(ends), 0);
        dup2(ends[1], STDERR_FILENO);
        log_line(level, "%s", text);
        dup2(standard_error, STDERR_FILENO);
        close(ends[1]);
        memset(output, 0, sizeof(output));
        ck_assert_int_ge(read(ends[0], output, sizeof(output) - 1), 0);
        return output;
}

START_TEST(a_file_name_cannot_forge_a_log_line)
{
        ck_assert_str_eq(logged(LOG_ERR, "é\n\033%s"), "emberfs: é\\x0a\\x1b%s\n");
}
END_TEST

START_TEST(a_long_log_line_is_cut_and_stays_one_line)
{
        char text[2 * PIPE_BUF] = "";
        const char *line = logged(LOG_ERR, memset(text, '\n', sizeof(text) - 1));

        ck_assert_uint_le(strlen(line), PIPE_BUF);
        ck_assert_ptr_eq(strchr(line, '\n'), line + strlen(line) - 1);
}
END_TEST

START_TEST(debug_lines_appear_only_when_asked_for)
{
        ck_assert_str_eq(logged(LOG_DEBUG, "detail"), "");
        log_open(LOG_DEBUG, false);
        ck_assert_str_eq(logged(LOG_DEBUG, "detail"), "emberfs: detail\n");
}
END_TEST

START_TEST(an_error_has_the_same_text_with_either_sign)
{
        ck_assert_str_eq(error_text(-ENOENT), "No such file or directory");
        ck_assert_str_eq(error_text(ENOENT), "No such file or directory");
}
END_TEST

START_TEST(a_failure_is_one_line_and_may_quote_itself)
{
        struct failure failure;

        ck_assert_int_eq(failure_set(NULL, -EIO, "unheard"), -EIO);
        ck_assert_int_eq(failure_set(&failure, -EIO, "a\nb"), -EIO);
        failure_set(&failure, -EIO, "cache: %s", failure.text);
        ck_assert_str_eq(failure.text, "cache: a?b");
}
END_TEST

START_TEST(a_failure_about_a_long_path_keeps_its_remedy)
{
        struct failure failure;

        failure_set(&failure, -EIO, "cache %04000d is full; free it", 0);
        ck_assert_ptr_eq(strstr(failure.text, "cache 0"), failure.text);
        ck_assert_ptr_nonnull(strstr(failure.text, "0 is full; free it"));
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, a_file_name_cannot_forge_a_log_line);
        tcase_add_test(tests, a_long_log_line_is_cut_and_stays_one_line);
        tcase_add_test(tests, debug_lines_appear_only_when_asked_for);
        tcase_add_test(tests, an_error_has_the_same_text_with_either_sign);
        tcase_add_test(tests, a_failure_is_one_line_and_may_quote_itself);
        tcase_add_test(tests, a_failure_about_a_long_path_keeps_its_remedy);
}
