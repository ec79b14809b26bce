#include <errno.h>
#include <stdio.h>

#include "../unit.h"
#include "base/macros.h"
#include "base/path_walk.h"

static char resolved[PATH_BYTES];

static bool read_link(void *context, const char *path, char text[PATH_BYTES])
{
        static const char *const links[][2] = {
                {"/a/up", "../b/c"},
                {"/inside", "/mnt/b"},
                {"/outside", "/mntx"},
                {"/loop", "loop"},
        };

        for (size_t i = 0; i < ARRAY_LENGTH(links); i++)
                if (strcmp(path, links[i][0]) == 0)
                        return snprintf(text, PATH_BYTES, "%s", links[i][1]) > 0;
        return false;
}

static int walk(const char *path, const char *mountpoint)
{
        memcpy(resolved, "/", sizeof("/"));
        return path_walk(resolved, path,
                         &(struct path_links){.read = read_link, .mountpoint = mountpoint});
}

START_TEST(links_are_followed_before_dot_dot)
{
        ck_assert_int_eq(walk("/../a//./up/../d/", NULL), 0);
        ck_assert_str_eq(resolved, "/b/d");
        ck_assert_int_eq(walk("/loop", NULL), -ELOOP);
}
END_TEST

START_TEST(a_walk_in_a_mount_cannot_leave_it)
{
        ck_assert_int_eq(walk("/inside/c", "/mnt"), 0);
        ck_assert_str_eq(resolved, "/b/c");
        ck_assert_int_eq(walk("/outside", "/mnt"), -EXDEV);
        ck_assert_int_eq(walk("/a/../..", "/mnt"), -EXDEV);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, links_are_followed_before_dot_dot);
        tcase_add_test(tests, a_walk_in_a_mount_cannot_leave_it);
}
