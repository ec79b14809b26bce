#include "../unit.h"
#include "base/mount_table.h"

static const char text[] =
        "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw,errors=remount-ro\n"
        "21 20 0:40 / /mnt/hidden rw - tmpfs tmpfs rw\n"
        "22 20 0:41 / /mnt rw - tmpfs  rw\n"
        "nonsense\n"
        "23 22 0:42 /sub /mnt/a\\040b rw,noexec - fuse.emberfs /data ro,user_id=1000\n"
        "24 20 0:43 / /twice rw - fuse.emberfs /data rw,user_id=0\n"
        "25 24 0:44 / /twice rw - tmpfs tmpfs rw\n";

START_TEST(a_path_finds_the_mount_that_a_walk_would)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};

        ck_assert_int_eq(mount_table_parse(&table, text), 0);
        ck_assert_int_eq(mount_table_find(&table, "/mntx")->id, 20);
        ck_assert_int_eq(mount_table_find(&table, "/mnt/hidden/file")->id, 22);
        ck_assert_int_eq(mount_table_find(&table, "/mnt/a b/file")->id, 23);
        ck_assert_int_eq(mount_table_at(&table, "/twice")->id, 25);
        ck_assert_ptr_null(mount_table_at(&table, "/mnt/hidden"));
}
END_TEST

START_TEST(options_match_only_as_whole_words)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        const struct mount_entry *entry;

        ck_assert_int_eq(mount_table_parse(&table, text), 0);
        entry = mount_table_at(&table, "/mnt/a b");
        ck_assert(mount_entry_has_option(entry, "ro") && mount_entry_has_option(entry, "noexec"));
        ck_assert(!mount_entry_has_option(mount_table_at(&table, "/"), "ro"));
        ck_assert_uint_eq(mount_entry_owner(entry), 1000);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, a_path_finds_the_mount_that_a_walk_would);
        tcase_add_test(tests, options_match_only_as_whole_words);
}
