#include <errno.h>

#include "../unit.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/settings.h"

static struct settings settings;
static struct failure failure;

static int parse(struct settings *into, char **arguments)
{
        int count = 0;

        while (arguments[count])
                count++;
        settings_init(into);
        return settings_parse(into, count, arguments, &failure);
}

#define PARSE(...) parse(&settings, (char *[]){__VA_ARGS__, NULL})

static void assert_refused(int result, const char *part)
{
        ck_assert_int_eq(result, -EINVAL);
        ck_assert_msg(strstr(failure.text, part), "%s", failure.text);
}

static void assert_same_after_handing_on(void)
{
        static struct settings again;
        AUTO_FREE char **arguments = settings_to_arguments(&settings);

        ck_assert_int_eq(parse(&again, arguments), 0);
        ck_assert_mem_eq(&settings, &again, sizeof(settings));
}

START_TEST(options_and_paths_may_mix)
{
        ck_assert_int_eq(PARSE("--cache", "/a", "/source", "--Size=2G", "/mount", "--cache=/b=c",
                               "--read_only", "--revalidate", "NEVER"),
                         0);
        ck_assert_str_eq(settings.mountpoint, "/mount");
        ck_assert_str_eq(settings.caches[1], "/b=c");
        ck_assert_uint_eq(settings.size_bytes, 2 * GIB);
        ck_assert_int_eq(settings.revalidate_ns, FOREVER_NS);
        ck_assert(settings.read_only);
        assert_same_after_handing_on();
}
END_TEST

START_TEST(a_worker_gets_the_same_settings)
{
        ck_assert_int_eq(PARSE("--size=12.3%", "--revalidate=1.5s", "--log-level=warn",
                               "--allow-other=no", "--", "-odd", "a\nb"),
                         0);
        ck_assert(!settings.allow_other);
        assert_same_after_handing_on();
}
END_TEST

START_TEST(mistakes_name_their_remedy)
{
        assert_refused(PARSE("a", "b", "--szie", "1G"), "did you mean --size?");
        assert_refused(PARSE("a", "b", "--cache-dir", "c"), "did you mean --cache?");
        assert_refused(PARSE("a", "b", "--size", "500"), "with its unit");
        assert_refused(PARSE("a", "b", "--size", "101%"), "up to 100%");
        assert_refused(PARSE("a", "b", "--cache", "--read-only"), "--cache needs a value");
        assert_refused(PARSE("a", "b", "--read-only=maybe"), "yes or no");
        assert_refused(PARSE("a"), "MOUNTPOINT is missing");
        assert_refused(PARSE("a", "b", "c"), "too many");
}
END_TEST

START_TEST(disks_past_the_limit_are_refused)
{
        settings_init(&settings);
        for (int i = 0; i < SETTINGS_MAX_DISKS; i++)
                ck_assert_int_eq(settings_set(&settings, "cache", "/a", &failure), 0);
        assert_refused(settings_set(&settings, "cache", "/a", &failure), "at most 16");
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, options_and_paths_may_mix);
        tcase_add_test(tests, a_worker_gets_the_same_settings);
        tcase_add_test(tests, mistakes_name_their_remedy);
        tcase_add_test(tests, disks_past_the_limit_are_refused);
}
