/* U1, U2 and U4 of vouchers.c. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "rig.h"

static struct caller stranger = {.uid = 41001, .gid = 41001, .groups_known = true};
static struct voucher voucher;
static struct version version;
static struct attributes attributes;

static int try_open(struct caller *caller, const char *path)
{
        return metadata_open(metadata, caller, path, &version, &voucher, false, &attributes);
}

static void issue(mode_t mode)
{
        rig_folder("d", 0755);
        rig_node("d/a", mode);
        rig_node("d/b", mode);
        ck_assert_int_eq(try_open(&self, "/d/a"), 0);
        version = version_of(&attributes.status);
}

/* Marks the voucher, to see whether the answer comes from it. */
static bool is_vouched(const char *path)
{
        voucher.atime_ns = SECOND_NS;
        return try_open(&self, path) == 0 && attributes.status.st_atim.tv_sec == 1;
}

START_TEST(voucher_says_what_the_record_does)
{
        struct attributes recorded;

        issue(_i ? 0644 : 0600);
        rig_calls();
        ck_assert_int_eq(metadata_access(metadata, &self, "/d/a", R_OK, &recorded), 0);
        attributes = (struct attributes){0};
        ck_assert_int_eq(try_open(&self, "/d/a"), 0);
        ck_assert_mem_eq(&attributes.status, &recorded.status, sizeof(struct stat));
        ck_assert(attributes.trusted && attributes.public_name == recorded.public_name);
        ck_assert(is_vouched("/d/a"));
        ck_assert_uint_eq(rig_calls(), 0);
}
END_TEST

START_TEST(voucher_is_for_one_path_and_version)
{
        issue(0644);
        ck_assert(!is_vouched("/d/b"));
        ck_assert(!is_vouched("/d/a"));
        ck_assert(is_vouched("/d/a"));
        version.ctime_ns++;
        ck_assert(!is_vouched("/d/a"));
}
END_TEST

START_TEST(voucher_ends_with_any_change_that_touches_it)
{
        issue(0644);
        struct metadata_change changes[] = {{.path = "/d/a", .scope = METADATA_ATTRIBUTES},
                                            {.inode = version.inode},
                                            {.path = "/d", .scope = METADATA_TREE},
                                            {.path = "/", .scope = METADATA_TREE}};
        struct voucher issued = voucher;

        metadata_change_begin(metadata, &changes[_i]);
        ck_assert(!is_vouched("/d/a"));
        metadata_change_end(metadata, &changes[_i]);
        voucher = issued;
        ck_assert(!is_vouched("/d/a"));
        ck_assert(is_vouched("/d/a"));
}
END_TEST

START_TEST(voucher_ages_as_its_record_does)
{
        rig_mount(3600 * SECOND_NS);
        issue(0644);
        ck_assert(is_vouched("/d/a"));
        voucher.recorded_seconds -= 3600;
        ck_assert(!is_vouched("/d/a"));
}
END_TEST

START_TEST(voucher_ends_with_a_refresh_that_finds_no_change)
{
        issue(0600);
        ck_assert(is_vouched("/d/a"));
        ck_assert_int_eq(metadata_stat(metadata, &self, "/d/a", METADATA_FRESH, &attributes), 0);
        ck_assert(!is_vouched("/d/a"));
        ck_assert(is_vouched("/d/a"));
}
END_TEST

static int64_t trust_for_an_hour(void *context, const char *path, bool passing)
{
        return 3600 * SECOND_NS;
}

START_TEST(voucher_ends_with_a_new_time_of_trust)
{
        issue(0600);
        metadata_set_trust(metadata, trust_for_an_hour, NULL);
        ck_assert(!is_vouched("/d/a"));
        ck_assert(is_vouched("/d/a"));
}
END_TEST

START_TEST(voucher_lets_nobody_else_in)
{
        issue(0600);
        ck_assert_int_eq(try_open(&stranger, "/d/a"), -EACCES);
        ck_assert(is_vouched("/d/a"));
}
END_TEST

START_TEST(voucher_does_not_pass_a_closed_folder)
{
        struct metadata_change change = {.path = "/d", .scope = METADATA_ATTRIBUTES};

        issue(0644);
        ck_assert_int_eq(try_open(&stranger, "/d/a"), 0);
        metadata_change_begin(metadata, &change);
        ck_assert_int_eq(chmod("d", 0700), 0);
        metadata_change_end(metadata, &change);
        ck_assert_int_eq(try_open(&stranger, "/d/a"), -EACCES);
}
END_TEST

void add_voucher_tests(TCase *tests)
{
        tcase_add_loop_test(tests, voucher_says_what_the_record_does, 0, 2);
        tcase_add_test(tests, voucher_is_for_one_path_and_version);
        tcase_add_loop_test(tests, voucher_ends_with_any_change_that_touches_it, 0, 4);
        tcase_add_test(tests, voucher_ages_as_its_record_does);
        tcase_add_test(tests, voucher_ends_with_a_refresh_that_finds_no_change);
        tcase_add_test(tests, voucher_ends_with_a_new_time_of_trust);
        tcase_add_test(tests, voucher_lets_nobody_else_in);
        tcase_add_test(tests, voucher_does_not_pass_a_closed_folder);
}
