#include <errno.h>
#include <string.h>

#include "../unit.h"
#include "base/macros.h"
#include "base/path.h"

START_TEST(only_plain_absolute_paths_are_valid)
{
        const char *valid[] = {"/", "/a", "/a/b", "/...", "/.a", "/a./..b", "/\n"};
        const char *invalid[] = {"", "a", "//", "/a/", "/a//b", "/.", "/..", "/a/../b", "/./a"};

        for (size_t i = 0; i < ARRAY_LENGTH(valid); i++)
                ck_assert_msg(path_is_valid(valid[i]), "refused %s", valid[i]);
        for (size_t i = 0; i < ARRAY_LENGTH(invalid); i++)
                ck_assert_msg(!path_is_valid(invalid[i]), "accepted %s", invalid[i]);
}
END_TEST

START_TEST(a_tree_holds_itself_and_its_children_but_no_longer_name)
{
        ck_assert(path_is_within("/", "/"));
        ck_assert(path_is_within("/a", "/"));
        ck_assert(path_is_within("/a", "/a"));
        ck_assert(path_is_within("/a/b", "/a"));
        ck_assert(!path_is_within("/ab", "/a"));
        ck_assert(!path_is_within("/", "/a"));
}
END_TEST

START_TEST(a_path_goes_down_and_up_in_place)
{
        char path[PATH_BYTES] = "/";

        ck_assert_str_eq(path_name(path), "");
        ck_assert_int_eq(path_join(path, path, "a"), 0);
        ck_assert_int_eq(path_join(path, path, "bc"), 0);
        ck_assert_str_eq(path, "/a/bc");
        ck_assert_str_eq(path_name(path), "bc");
        path_parent(path, path);
        ck_assert_str_eq(path, "/a");
        path_parent(path, path);
        ck_assert_str_eq(path, "/");
        path_parent(path, path);
        ck_assert_str_eq(path, "/");
}
END_TEST

START_TEST(the_longest_path_fits_and_one_more_byte_does_not)
{
        char name[PATH_BYTES] = "";
        char path[PATH_BYTES] = "/a";

        memset(name, 'x', PATH_BYTES - strlen("/a/"));
        ck_assert_int_eq(path_join(path, path, name), -ENAMETOOLONG);
        ck_assert_str_eq(path, "/a");
        ck_assert_int_eq(path_join(path, path, name + 1), 0);
        ck_assert_uint_eq(strlen(path), PATH_BYTES - 1);
        ck_assert(path_is_valid(path));
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, only_plain_absolute_paths_are_valid);
        tcase_add_test(tests, a_tree_holds_itself_and_its_children_but_no_longer_name);
        tcase_add_test(tests, a_path_goes_down_and_up_in_place);
        tcase_add_test(tests, the_longest_path_fits_and_one_more_byte_does_not);
}
