#include <errno.h>
#include <string.h>

#include "../unit.h"
#include "base/clock.h"
#include "policy/rules.h"

#define MOUNT_NS 7

static const struct rule_subject shard = {.path = "/llm/en/train.h5",
                                          .uid = 1000,
                                          .gid = 100,
                                          .projid = 500,
                                          .size_bytes = 2 * MIB,
                                          .now_ns = 600 * SECOND_NS};

static struct rule_set *import(const struct rule_set *before, const char *text)
{
        struct failure failure = {0};
        struct rule_set *set = NULL;
        int result = rule_set_import(before, text, strlen(text), false, NULL, &set, &failure);

        ck_assert_msg(result == 0, "%s: %s", text, failure.text);
        return set;
}

static bool matches(const char *expression, const struct rule_subject *subject)
{
        char line[RULE_MAX_BYTES];

        snprintf(line, sizeof(line), "%s cache", expression);
        struct rule_set *set = import(NULL, line);
        bool found = rule_set_decide(set, subject).rule_id == 1;
        rule_set_release(set);
        return found;
}

START_TEST(expressions_mean_what_they_do_in_pcc)
{
        ck_assert(matches("projid={500 501}&fname={*.tar *.h5} rwid=2 ropcc=1", &shard));
        ck_assert(matches("uid={1}&gid={1},gid={100}", &shard));
        ck_assert(!matches("gid={100}&uid={1},gid={1}", &shard));
        ck_assert(matches("size={2}&size>{2047K}&size<{2097153B}", &shard));
        ck_assert(!matches("size>{2M},size<{2M},mtime>{10m},mtime<{600},uid<{1000}", &shard));
        ck_assert(matches(" 'MTIME > {599} & FileName={train.??}' ", &shard));
        ck_assert(matches("mtime<{1s}", &(struct rule_subject){.mtime_ns = INT64_MAX}));
}
END_TEST

static const struct {
        const char *expression, *path;
        bool matches;
} globs[] = {
        {"path={/llm/**}", "/llm", true},        {"path={/llm/**}", "/llm2", false},
        {"path={/llm/**}", "/llm/a/b", true},    {"path={/llm/*}", "/llm/a/b", false},
        {"path={/a/**/b}", "/a/b", true},        {"path={/a/**/b}", "/a/x/y/b", true},
        {"path={/a/**/b}", "/a/xb", false},      {"path={**.h5}", "/a/b.h5", true},
        {"path={/*/**}", "/file", false},        {"path={/a?b}", "/a/b", false},
        {"path={/a[!x]b}", "/a/b", false},       {"fname={*.H5}", "/a.h5", false},
        {"fname={?}", "/\xe2\x82\xac", true},    {"fname={*??}", "/\xe2\x82\xac", false},
        {"fname={a?}", "/a\xff", true},          {"fname={[]a-c]x}", "/bx", true},
        {"fname={a\\ \\*\\}#}", "/a *}#", true}, {"fname={\\*}", "/a", false},
};

START_TEST(globs_match_names_and_trees)
{
        ck_assert_int_eq(
                matches(globs[_i].expression, &(struct rule_subject){.path = globs[_i].path}),
                globs[_i].matches);
}
END_TEST

START_TEST(a_glob_that_would_backtrack_for_ages_ends)
{
        char path[1000] = "/";

        memset(path + 1, 'a', sizeof(path) - 2);
        ck_assert(!matches("path={/*a**a*a**a*a**a*a**a*a**a*a**a*a**a*a**a*a**a*a**a*b}",
                           &(struct rule_subject){.path = path}));
}
END_TEST

static const char *const errors[][2] = {
        {"uid={1}&szie>{1M} cache", "column 9: unknown key 'szie'; did you mean size?"},
        {"uid=5 cache", "column 5: expected {"},
        {"uid={1,2} cache", "column 6: not an id"},
        {"uid={4294967296} cache", "column 6: not an id"},
        {"uid={1} gid=5 cache", "column 9: expected &"},
        {"uid={1}& cache", "column 10: expected a key"},
        {"uid={} cache", "column 6: the braces are empty"},
        {"uid<{1 2} cache", "column 8: < takes one value"},
        {"mtime={1} cache", "column 6: mtime takes"},
        {"size>{9E} cache", "column 7: not a size"},
        {"fname={\xc3\xa9 [a} cache", "column 10: a [ has no ]"},
        {"fname={\xe9} cache", "column 8: this is not UTF-8"},
        {"path={/a", "column 9: expected }"},
        {"path={llm/**} cache", "column 7: a path starts"},
        {"path={/llm/} cache", "column 7: no path ends"},
        {"uid={1} cache --quota 0", "column 23: --quota takes"},
        {"uid={1} bypass --quota 1G", "column 16: --quota has no meaning"},
        {"path={/a}&uid={1} cache --revalidate never", "column 25: --revalidate goes with no"},
};

START_TEST(an_error_names_its_column)
{
        struct failure failure;
        struct rule *rule;

        ck_assert_int_eq(rule_parse(errors[_i][0], NULL, &rule, &failure), -EINVAL);
        ck_assert_msg(strstr(failure.text, errors[_i][1]), "%s", failure.text);
}
END_TEST

START_TEST(the_first_match_gives_its_options)
{
        struct rule_set *set =
                import(NULL, "uid={1} pin\n"
                             "gid={100} cache --priority -3 --quota=2G --quota-per-user 1 GiB "
                             "--admit-after 2 --expire 1h --on-write\n"
                             "gid={100} bypass");
        struct treatment found = rule_set_decide(set, &shard);

        ck_assert(found.rule_id == 2 && found.priority == -3 && found.quota_bytes == 2 * GIB);
        ck_assert(found.user_quota_bytes == GIB && found.admit_after == 2 && found.on_write);
        ck_assert(found.expire_ns == 3600 * SECOND_NS && !found.bypass && !found.pinned);
        rule_set_release(set);
}
END_TEST

START_TEST(the_projid_is_needed_only_where_it_decides)
{
        struct rule_set *set = import(NULL, "uid={1} bypass\nprojid={5}&fname={*.h5} pin");

        ck_assert(rule_set_needs_projid(set, &shard));
        ck_assert(!rule_set_needs_projid(set, &(struct rule_subject){.path = "/a.tar"}));
        ck_assert(!rule_set_needs_projid(set, &(struct rule_subject){.path = "/a.h5", .uid = 1}));
        rule_set_release(set);
}
END_TEST

START_TEST(freshness_covers_a_tree_and_the_way_to_it)
{
        struct rule_set *set = import(NULL, "size>{1G} bypass\nfname={*.lock} bypass\n"
                                            "path={/sets/llm/**} cache --revalidate never");

        ck_assert_int_eq(rule_set_revalidate(set, "/sets/llm", MOUNT_NS), FOREVER_NS);
        ck_assert_int_eq(rule_set_revalidate(set, "/sets/llm/a/b", MOUNT_NS), FOREVER_NS);
        ck_assert_int_eq(rule_set_revalidate(set, "/sets/llm/a.lock", MOUNT_NS), MOUNT_NS);
        ck_assert_int_eq(rule_set_revalidate(set, "/sets", MOUNT_NS), MOUNT_NS);
        ck_assert_int_eq(rule_set_revalidate_passage(set, "/", MOUNT_NS), FOREVER_NS);
        ck_assert_int_eq(rule_set_revalidate_passage(set, "/sets", MOUNT_NS), FOREVER_NS);
        ck_assert_int_eq(rule_set_revalidate_passage(set, "/set", MOUNT_NS), MOUNT_NS);
        ck_assert_int_eq(rule_set_revalidate_passage(set, "/sets/other", MOUNT_NS), MOUNT_NS);
        rule_set_release(set);
}
END_TEST

START_TEST(an_import_keeps_the_ids_of_known_rules_and_reuses_none)
{
        struct rule_set *before = import(NULL, "uid={1} cache\nuid={2} cache");
        struct rule_set *after = import(before, "uid={3} cache\nUID={01} Cache\nuid={3} cache");

        ck_assert_uint_eq(rule_set_count(after), 2);
        ck_assert_uint_eq(rule_set_id(after, 0), 3);
        ck_assert_uint_eq(rule_set_id(after, 1), 1);
        rule_set_release(before);
        rule_set_release(after);
}
END_TEST

START_TEST(input_past_the_limits_is_refused)
{
        static char text[2 * RULE_MAX_BYTES];
        struct failure failure;
        struct rule_set *set;
        struct rule *rule;
        size_t used = 0;

        for (int i = 0; i <= RULES_MAX_COUNT; i++)
                used += (size_t)snprintf(text + used, sizeof(text) - used, "uid={%d} pin\n", i);
        ck_assert_int_eq(rule_set_import(NULL, text, used, false, NULL, &set, &failure), -E2BIG);
        ck_assert_ptr_nonnull(strstr(failure.text, "line 257: too many"));
        snprintf(text, sizeof(text), "fname={%0*d} pin", RULE_MAX_BYTES, 0);
        ck_assert_int_eq(rule_parse(text, NULL, &rule, &failure), -EINVAL);
        ck_assert_ptr_nonnull(strstr(failure.text, "4096"));
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, expressions_mean_what_they_do_in_pcc);
        tcase_add_loop_test(tests, globs_match_names_and_trees, 0, ARRAY_LENGTH(globs));
        tcase_add_test(tests, a_glob_that_would_backtrack_for_ages_ends);
        tcase_add_loop_test(tests, an_error_names_its_column, 0, ARRAY_LENGTH(errors));
        tcase_add_test(tests, the_first_match_gives_its_options);
        tcase_add_test(tests, the_projid_is_needed_only_where_it_decides);
        tcase_add_test(tests, freshness_covers_a_tree_and_the_way_to_it);
        tcase_add_test(tests, an_import_keeps_the_ids_of_known_rules_and_reuses_none);
        tcase_add_test(tests, input_past_the_limits_is_refused);
}
