/* M1, with the kernel as the judge. */
#include <endian.h>
#include <errno.h>
#include <linux/posix_acl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "rig.h"

#define FILES 200

static gid_t extra_groups[] = {2001, 2002};
static struct caller users[] = {
        {.uid = 1000, .gid = 1000, .groups_known = true},
        {.uid = 1001, .gid = 2000, .groups_known = true},
        {.uid = 1002, .gid = 2001, .groups_known = true},
        {.uid = 1003, .gid = 2000, .groups_known = true, .group_count = 2, .groups = extra_groups},
        {.uid = 1004, .gid = 1004, .groups_known = true, .group_count = 1, .groups = extra_groups},
        {.uid = 1005, .gid = 1005, .groups_known = true},
};

/* Returns false, and says so, where the temporary folder has no such attributes. */
static bool set_xattr(const char *file, const char *name, const void *value, size_t size)
{
        if (setxattr(file, name, value, size, 0) == 0)
                return true;
        ck_assert(errno == EOPNOTSUPP || errno == EPERM);
        printf("Skipping a check: the temporary folder refuses %s.\n", name);
        return false;
}

/* Each octal digit is one rule's rights. */
static bool set_acl(const char *file, unsigned rights)
{
        static const uint32_t rules[][2] = {{ACL_USER_OBJ},    {ACL_USER, 1001}, {ACL_GROUP_OBJ},
                                            {ACL_GROUP, 2001}, {ACL_MASK},       {ACL_OTHER}};
        uint32_t acl[1 + 2 * ARRAY_LENGTH(rules)] = {htole32(2)};

        for (size_t i = 0; i < ARRAY_LENGTH(rules); i++) {
                acl[1 + 2 * i] = htole32(rules[i][0] | (rights >> (15 - 3 * i) & 7) << 16);
                acl[2 + 2 * i] = htole32(rules[i][1]);
        }
        return set_xattr(file, "system.posix_acl_access", acl, sizeof(acl));
}

static void judge_all(int verdicts[FILES][ARRAY_LENGTH(users)][3])
{
        static const int masks[] = {R_OK, X_OK, R_OK | X_OK};
        char path[16];

        for (int file = 0; file < FILES; file++) {
                (void)snprintf(path, sizeof(path), "/%d", file);
                for (size_t user = 0; user < ARRAY_LENGTH(users); user++)
                        for (size_t i = 0; i < ARRAY_LENGTH(masks); i++)
                                verdicts[file][user][i] = metadata_access(metadata, &users[user],
                                                                          path, masks[i], NULL);
        }
}

START_TEST(recorded_modes_and_acls_decide_as_the_kernel_does)
{
        static int expected[FILES][ARRAY_LENGTH(users)][3];
        static int decided[FILES][ARRAY_LENGTH(users)][3];
        unsigned seed = 1;
        bool acls = true;
        char path[16];

        for (int file = 0; file < FILES; file++) {
                (void)snprintf(path, sizeof(path), "/%d", file);
                rig_folder(path + 1, (mode_t)rand_r(&seed) & 0777);
                ck_assert_int_eq(chown(path + 1, 1000, 2000), 0);
                if (file % 4 && acls)
                        acls = set_acl(path + 1, (unsigned)rand_r(&seed));
                ck_assert_int_eq(metadata_access(metadata, &self, path, R_OK, NULL), 0);
        }
        rig_mount(FOREVER_NS);
        judge_all(decided);
        ck_assert_uint_eq(rig_calls(), 0);
        rig_mount(0);
        judge_all(expected);
        ck_assert_int_eq(memcmp(decided, expected, sizeof(expected)), 0);
}
END_TEST

START_TEST(closing_a_folder_closes_what_is_beneath)
{
        struct metadata_change change = {.path = "/d", .scope = METADATA_ATTRIBUTES};
        struct attributes attributes;

        rig_mount(_i ? FOREVER_NS : 0);
        rig_folder("d", 0755);
        rig_node("d/a", 0644);
        ck_assert_int_eq(metadata_stat(metadata, users, "/d/a", 0, &attributes), 0);
        ck_assert(attributes.public_name);
        metadata_change_begin(metadata, &change);
        ck_assert_int_eq(chmod("d", 0744), 0);
        metadata_change_end(metadata, &change);

        ck_assert_int_eq(metadata_stat(metadata, &self, "/d/a", 0, &attributes), 0);
        ck_assert(!attributes.public_name);
        ck_assert_int_eq(rig_count(users, "/d"), 1);
        ck_assert_int_eq(rig_stat(users, "/d/a"), -EACCES);
        ck_assert_int_eq(rig_stat(users, "/d/missing"), -EACCES);
}
END_TEST

START_TEST(name_is_not_public_where_an_acl_shuts_one_user_out)
{
        struct attributes attributes;

        rig_mount(_i ? FOREVER_NS : 0);
        rig_folder("d", 0755);
        rig_node("d/a", 0644);
        if (!set_acl("d", 0705555))
                return;
        ck_assert_int_eq(metadata_stat(metadata, &users[0], "/d/a", 0, &attributes), 0);
        ck_assert(!attributes.public_name);
        ck_assert_int_eq(rig_stat(&users[1], "/d/a"), -EACCES);
}
END_TEST

START_TEST(what_root_recorded_tells_a_user_nothing)
{
        char text[256];

        rig_folder("private", 0700);
        rig_folder("public", 0755);
        if (!set_xattr("private", "user.a", "1", 1) || !set_xattr("public", "trusted.b", "2", 1))
                return;
        ck_assert_int_eq(rig_count(&self, "/private"), 0);
        ck_assert_int_eq(metadata_getxattr(metadata, &self, "/private", "user.a", text, 1), 1);
        ck_assert_int_eq(metadata_getxattr(metadata, &self, "/public", "trusted.b", text, 1), 1);

        ck_assert_int_eq(rig_count(users, "/private"), -EACCES);
        ck_assert_int_eq(metadata_getxattr(metadata, users, "/private", "user.a", text, 1),
                         -EACCES);
        ck_assert_int_eq(metadata_getxattr(metadata, users, "/public", "trusted.b", text, 1),
                         -ENODATA);

        ssize_t length = metadata_listxattr(metadata, users, "/public", text, sizeof(text));
        ck_assert_int_ge(length, 0);
        ck_assert_ptr_null(memmem(text, (size_t)length, "trusted", 7));
        ck_assert_int_eq(metadata_listxattr(metadata, &self, "/public", NULL, 0),
                         length + (ssize_t)sizeof("trusted.b"));
}
END_TEST

START_TEST(root_is_asked_about_once_unless_everyone_may)
{
        rig_node("public", 0644);
        rig_node("private", 0600);
        ck_assert_int_eq(metadata_access(metadata, users, "/public", R_OK, NULL), 0);
        ck_assert_int_eq(metadata_access(metadata, users, "/private", R_OK, NULL), -EACCES);
        rig_calls();
        ck_assert_int_eq(metadata_access(metadata, &self, "/public", R_OK, NULL), 0);
        ck_assert_uint_eq(rig_calls(), 0);
        ck_assert_int_eq(metadata_access(metadata, &self, "/private", R_OK, NULL), 0);
        ck_assert_uint_gt(rig_calls(), 0);
        rig_mount(FOREVER_NS);
        ck_assert_int_eq(metadata_access(metadata, &self, "/private", R_OK, NULL), 0);
        ck_assert_uint_eq(rig_calls(), 0);
}
END_TEST

void add_access_tests(TCase *tests)
{
        tcase_add_test(tests, recorded_modes_and_acls_decide_as_the_kernel_does);
        tcase_add_loop_test(tests, closing_a_folder_closes_what_is_beneath, 0, 2);
        tcase_add_loop_test(tests, name_is_not_public_where_an_acl_shuts_one_user_out, 0, 2);
        tcase_add_test(tests, what_root_recorded_tells_a_user_nothing);
        tcase_add_test(tests, root_is_asked_about_once_unless_everyone_may);
}
