#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "rig.h"

static void epoch(void)
{
        char text[16];

        ck_assert_int_eq(rig_count(&self, "/d"), 2);
        ck_assert_int_eq(rig_mode("/d/a"), 0600);
        ck_assert_int_eq(metadata_access(metadata, &self, "/d/a", R_OK, NULL), 0);
        ck_assert_int_eq(metadata_readlink(metadata, &self, "/d/l", 0, text, sizeof(text)), 0);
        ck_assert_str_eq(text, "../x");
        ck_assert_int_lt(metadata_getxattr(metadata, &self, "/d/a", "security.capability", NULL, 0),
                         0);
        ck_assert_int_eq(rig_stat(&self, "/d/missing"), -ENOENT);
}

static void make_dataset(void)
{
        rig_folder("d", 0700);
        rig_node("d/a", 0600);
        ck_assert_int_eq(symlink("../x", "d/l"), 0);
}

START_TEST(second_epoch_makes_no_call_also_after_a_remount_with_the_source_away)
{
        make_dataset();
        epoch();
        ck_assert_int_eq(rig_stat(&self, "/unlisted"), -ENOENT);
        ck_assert_uint_gt(rig_calls(), 0);
        epoch();
        ck_assert_uint_eq(rig_calls(), 0);

        ck_assert_int_eq(rename("../source", "../away"), 0);
        rig_mount(FOREVER_NS);
        epoch();
        ck_assert_int_eq(rig_stat(&self, "/unlisted"), -ENOENT);
        ck_assert_int_eq(rig_stat(&self, "/d/never-asked"), -ENOENT);
        ck_assert_uint_eq(rig_calls(), 0);
}
END_TEST

START_TEST(recording_under_always_serves_a_later_trusting_mount)
{
        AUTO_LISTING struct listing listing = {0};
        struct attributes attributes;

        make_dataset();
        rig_mount(0);
        ck_assert_int_eq(metadata_list(metadata, &self, "/d", METADATA_RECORD, &listing, NULL), 0);
        ck_assert_int_eq(metadata_stat(metadata, &self, "/d/a", METADATA_RECORD, &attributes), 0);
        ck_assert_int_eq(metadata_stat(metadata, &self, "/d/l", METADATA_RECORD, &attributes), 0);
        ck_assert(!attributes.trusted);
        rig_mount(FOREVER_NS);
        epoch();
        ck_assert_uint_eq(rig_calls(), 0);
}
END_TEST

START_TEST(always_caches_neither_attributes_nor_absence)
{
        struct attributes attributes;

        rig_mount(0);
        ck_assert_int_eq(rig_stat(&self, "/a"), -ENOENT);
        rig_node("a", 0600);
        ck_assert_int_eq(rig_mode("/a"), 0600);
        ck_assert_int_eq(chmod("a", 0640), 0);
        ck_assert_int_eq(metadata_stat(metadata, &self, "/a", 0, &attributes), 0);
        ck_assert_uint_eq(attributes.status.st_mode, S_IFIFO | 0640);
        ck_assert_int_le(attributes.valid_ns, SECOND_NS);
        ck_assert(!attributes.trusted);
}
END_TEST

START_TEST(records_age_across_remounts)
{
        rig_node("a", 0600);
        ck_assert_int_eq(rig_mode("/a"), 0600);
        ck_assert_int_eq(chmod("a", 0640), 0);
        rig_mount(3600 * SECOND_NS);
        ck_assert_int_eq(rig_mode("/a"), 0600);
        rig_mount(1);
        ck_assert_int_eq(rig_mode("/a"), 0640);
}
END_TEST

START_TEST(what_always_sees_contradicted_does_not_come_back)
{
        make_dataset();
        rig_node("b", 0600);
        epoch();
        ck_assert_int_eq(rig_mode("/b"), 0600);
        ck_assert_int_eq(rig_stat(&self, "/c"), -ENOENT);
        ck_assert_int_eq(chmod("b", 0640), 0);
        ck_assert_int_eq(unlink("d/a"), 0);
        rig_node("c", 0600);

        rig_mount(0);
        ck_assert_int_eq(rig_mode("/b"), 0640);
        ck_assert_int_eq(rig_stat(&self, "/c"), 0);
        ck_assert_int_eq(rig_count(&self, "/d"), 1);

        rig_mount(FOREVER_NS);
        ck_assert_int_eq(rig_mode("/b"), 0640);
        ck_assert_int_eq(rig_stat(&self, "/c"), 0);
        ck_assert_int_eq(rig_stat(&self, "/d/a"), -ENOENT);
        ck_assert_int_eq(rig_count(&self, "/d"), 1);
}
END_TEST

START_TEST(fresh_corrects_the_record)
{
        struct attributes attributes;

        rig_node("a", 0600);
        ck_assert_int_eq(rig_mode("/a"), 0600);
        ck_assert_int_eq(chmod("a", 0640), 0);
        ck_assert_int_eq(metadata_stat(metadata, &self, "/a", METADATA_FRESH, &attributes), 0);
        rig_calls();
        ck_assert_int_eq(rig_mode("/a"), 0640);
        ck_assert_uint_eq(rig_calls(), 0);
}
END_TEST

START_TEST(regular_file_is_trusted_only_once_its_ctime_has_settled)
{
        struct attributes attributes = {0};

        ck_assert_int_eq(mknod("f", S_IFREG | 0644, 0), 0);
        while (!attributes.trusted) {
                clock_sleep(50 * MILLISECOND_NS);
                ck_assert_int_eq(metadata_stat(metadata, &self, "/f", 0, &attributes), 0);
        }
        ck_assert_int_ge(clock_wall_ns() - clock_timespec_ns(attributes.status.st_ctim),
                         VERSION_SETTLE_NS);
}
END_TEST

START_TEST(large_folder_is_recorded_whole)
{
        const char *wanted = getenv("EMBERFS_TEST_ENTRIES");
        int count = wanted ? (int)strtol(wanted, NULL, 10) : 3000;
        char path[32];

        rig_node("0", 0644);
        for (int i = 1; i < count; i++) {
                (void)snprintf(path, sizeof(path), "%d", i);
                ck_assert_int_eq(i % 100 ? link("0", path) : mkfifo(path, 0644), 0);
                if (i % 100 == 0)
                        ck_assert_int_eq(renameat2(AT_FDCWD, path, AT_FDCWD, "0", RENAME_EXCHANGE),
                                         0);
        }
        for (int pass = 0; pass < 2; pass++) {
                rig_mount(FOREVER_NS);
                ck_assert_int_eq(rig_count(&self, "/"), count);
                for (int i = 0; i < count; i++) {
                        (void)snprintf(path, sizeof(path), "/%d", i);
                        ck_assert_int_eq(rig_stat(&self, path), 0);
                }
        }
        ck_assert_uint_eq(rig_calls(), 0);
}
END_TEST

START_TEST(statfs_comes_to_give_the_figures_of_the_source)
{
        struct statvfs expected;
        struct statvfs figures = {0};

        ck_assert_int_eq(statvfs(".", &expected), 0);
        while (figures.f_fsid != expected.f_fsid || !figures.f_blocks != !expected.f_blocks) {
                clock_sleep(MILLISECOND_NS);
                ck_assert_int_eq(metadata_statfs(metadata, &figures), 0);
        }
}
END_TEST

void add_freshness_tests(TCase *tests)
{
        tcase_add_test(tests, second_epoch_makes_no_call_also_after_a_remount_with_the_source_away);
        tcase_add_test(tests, recording_under_always_serves_a_later_trusting_mount);
        tcase_add_test(tests, always_caches_neither_attributes_nor_absence);
        tcase_add_test(tests, records_age_across_remounts);
        tcase_add_test(tests, what_always_sees_contradicted_does_not_come_back);
        tcase_add_test(tests, fresh_corrects_the_record);
        tcase_add_test(tests, regular_file_is_trusted_only_once_its_ctime_has_settled);
        tcase_add_test(tests, large_folder_is_recorded_whole);
        tcase_add_test(tests, statfs_comes_to_give_the_figures_of_the_source);
}
