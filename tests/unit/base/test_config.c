#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "../unit.h"
#include "base/cleanup.h"
#include "base/config.h"
#include "policy/rules.h"

#define CLEAN                                                                                      \
        "[mount]\nsource = /a\nmountpoint = /b\ncache = /c\nsize = 2G\nread-only = yes\n"          \
        "[rules]\nrule = fname={a ;b #c} bypass\n"

static struct settings settings, clean;
static struct failure failure;
static char file[PATH_MAX];

static void write_bytes(const char *ending, const char *bytes, size_t length)
{
        char path[2 * PATH_MAX];

        snprintf(file, sizeof(file), "%s/data.conf", unit_folder());
        snprintf(path, sizeof(path), "%s.d", file);
        ck_assert(mkdir(path, 0700) == 0 || errno == EEXIST);
        snprintf(path, sizeof(path), "%s%s", file, ending);
        FILE *out = fopen(path, "we");
        ck_assert_ptr_nonnull(out);
        ck_assert_uint_eq(fwrite(bytes, 1, length, out), length);
        ck_assert_int_eq(fclose(out), 0);
}

static void write_text(const char *ending, const char *text)
{
        write_bytes(ending, text, strlen(text));
}

static void assert_reads(const char *text, struct settings *into)
{
        write_text("", text);
        ck_assert_msg(config_read(file, rule_text_append, into, &failure) == 0, "%s", failure.text);
}

static void assert_refused(const char *part)
{
        ck_assert_int_lt(config_read(file, rule_text_append, &settings, &failure), 0);
        ck_assert_msg(strstr(failure.text, part), "%s", failure.text);
}

static const char *const retyped[] = {
        "\xef\xbb\xbf[mount]\r\nsource=/a\r\nmountpoint=/b\r\ncache=/c\r\nsize=2g\r\n"
        "read-only=on\r\n[rules]\r\nrule=fname={a ;b #c} bypass",
        "[mount]\rsource: /a\rmountpoint: /b\rcache: /c\rsize: 2 GiB\rread-only: 1\r"
        "\xef\xbb\xbf[rules]\rrule: fname={a ;b #c} bypass\r",
        "[ Mount ] \n  SOURCE = \"/a\" \n\tMountPoint = '/b'\t\n  Cache = /c\xc2\xa0\n"
        "  size = \"2G\"\n  Read_Only = TRUE\n[RULES]\n  Rule = \"fname={a ;b #c} BYPASS\"\n",
        "# a\n; b\n\n[rules] # [c]\nrule = 'fname={a ;b #c}' bypass ; d\n[mount]\nsize = 1G\n"
        "source = /a # e\nmountpoint = \"/b\" ; f\ncache = /c\t#g\nsize = 2G\nread-only = yes\n",
};

START_TEST(files_as_people_type_them_read_alike)
{
        assert_reads(CLEAN, &clean);
        ck_assert_str_eq(clean.caches[0], "/c");
        ck_assert_str_eq(clean.rules, "fname={a ;b #c} bypass\n");
        ck_assert(clean.read_only && clean.size_bytes == 2 * GIB);
        assert_reads(retyped[_i], &settings);
        ck_assert_mem_eq(&settings, &clean, sizeof(clean));
}
END_TEST

static const char *const mistakes[][2] = {
        {"[mount]\r\n\r\nszie = 1G", "conf:3: unknown key 'szie' in [mount]; did you mean size?"},
        {"\n[mounts]\n", ":2: unknown section [mounts]; did you mean [mount]?"},
        {"[mount] size = 1G", ":1: '[mount] size = 1G' is no section"},
        {"[mount\nsize = 1G", ":1: '[mount' is no section"},
        {"size = 1G", ":1: size belongs in [mount]"},
        {"[mount]\nrule = uid={1} pin", ":2: rule belongs in [rules]"},
        {"[rules]\npath={/a} pin", "write rule = EXPRESSION ACTION"},
        {"[rules]\nrule = uid={x} pin", ":2: in the rule, column 6"},
        {"[mount]\nsize = 500", ":2: size '500': under 1 MiB"},
        {"[mount]\nread-only", ":2: 'read-only' is no setting"},
        {"[mount]\ncache = /a\n  /b\nsize = 1G", ":3: '/b' is no setting"},
        {"[mount]\ncache = # none", ":2: cache has no value"},
        {"[mount]\ncache = /a, /b", "several folders"},
        {"[mount]\nsource = data", "not an absolute path"},
        {"[mount]\nsource = \"/data", "is not closed"},
        {"[rules]\nrule = uid={1}\xc2\xa0pin", ":2: the value has a no-break space"},
        {"", "is empty"},
        {"[mount]\nconfig = /other", "cannot name another"},
};

START_TEST(a_mistake_names_its_line_and_remedy)
{
        write_text("", mistakes[_i][0]);
        assert_refused(mistakes[_i][1]);
}
END_TEST

START_TEST(what_is_not_text_is_refused)
{
        write_bytes("", "\xff\xfe[\0m\0", 6);
        assert_refused(":1: a NUL byte, as in UTF-16");
        write_bytes("", "[mount]\n\0", 9);
        assert_refused(":2: a NUL byte");
        ck_assert_int_eq(truncate(file, GIB), 0);
        assert_refused("too large");
        ck_assert_int_eq(unlink(file), 0);
        assert_refused("No such file");
        ck_assert_int_eq(mkfifo(file, 0600), 0);
        assert_refused("not a regular file");
}
END_TEST

START_TEST(a_long_line_is_read_whole_or_refused)
{
        static char text[3 * CONFIG_MAX_LINE_BYTES];

        snprintf(text, sizeof(text), "#%0900d\n[mount]\nsource = /%03000d\n", 1, 2);
        assert_reads(text, &settings);
        ck_assert_uint_eq(strlen(settings.source), 3001);
        snprintf(text, sizeof(text), "[mount]\nsource = /%0*d\n", CONFIG_MAX_LINE_BYTES, 2);
        write_text("", text);
        assert_refused(":2: the line is over 8192 bytes");
}
END_TEST

START_TEST(later_files_win_and_the_command_line_over_all)
{
        char *arguments[] = {"--config", file, "--size=3G", NULL, NULL};

        write_text(".d/9.conf", "[mount]\nscrub = 2s\n[rules]\nrule = uid={2} pin");
        write_text(".d/10.conf", "[mount]\nscrub = 1s\ncache = /d\ncache = '/e #f'");
        write_text(".d/9.conf.dpkg-old", "rubbish");
        write_text(".d/0.conf", "");
        write_text(".d/.#9.conf", "rubbish");
        assert_reads(CLEAN, &settings);
        ck_assert_int_eq(settings.scrub_interval_ns, 2 * SECOND_NS);
        ck_assert_uint_eq(settings.cache_count, 2);
        ck_assert_str_eq(settings.caches[1], "/e #f");
        ck_assert_str_eq(settings.rules, "fname={a ;b #c} bypass\nuid={2} pin\n");

        clean = settings;
        ck_assert_int_eq(settings_parse(&settings, 3, arguments, &failure), 0);
        ck_assert_int_eq(config_merge(arguments, NULL, &settings, &failure), 0);
        ck_assert_uint_eq(settings.size_bytes, 3 * GIB);
        ck_assert_ptr_null(settings_fixed_difference(&clean, &settings));
        arguments[3] = "--cache=/g";
        ck_assert_int_eq(config_merge(arguments, NULL, &settings, &failure), 0);
        ck_assert_uint_eq(settings.cache_count, 1);
        ck_assert_str_eq(settings_fixed_difference(&clean, &settings), "cache");

        write_text(".d/z.conf", "size = 1G");
        assert_refused("data.conf.d/z.conf:1: ");
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_loop_test(tests, files_as_people_type_them_read_alike, 0, ARRAY_LENGTH(retyped));
        tcase_add_loop_test(tests, a_mistake_names_its_line_and_remedy, 0, ARRAY_LENGTH(mistakes));
        tcase_add_test(tests, what_is_not_text_is_refused);
        tcase_add_test(tests, a_long_line_is_read_whole_or_refused);
        tcase_add_test(tests, later_files_win_and_the_command_line_over_all);
}
