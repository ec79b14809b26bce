/* M3, and K1 to K3 of kept.c. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/pool.h"
#include "rig.h"

#define READERS 3

/* The loop's index picks the mode of the mount that makes the change. */
static const int64_t modes[] = {FOREVER_NS, 0};

static void change_mode(const char *path, mode_t mode)
{
        struct metadata_change change = {.path = path, .scope = METADATA_ATTRIBUTES};

        metadata_change_begin(metadata, &change);
        ck_assert_int_eq(chmod(path + 1, mode), 0);
        metadata_change_end(metadata, &change);
}

START_TEST(change_reaches_every_hard_link)
{
        rig_node("a", 0600);
        ck_assert_int_eq(link("a", "b"), 0);
        ck_assert_int_eq(rig_mode("/a"), 0600);
        ck_assert_int_eq(rig_mode("/b"), 0600);
        if (!modes[_i])
                rig_mount(0);
        change_mode("/a", 0640);
        if (!modes[_i])
                rig_mount(FOREVER_NS);
        ck_assert_int_eq(rig_mode("/b"), 0640);
}
END_TEST

START_TEST(renamed_tree_is_gone_and_its_neighbours_stay)
{
        struct metadata_change from = {.path = "/d", .scope = METADATA_TREE};
        struct metadata_change to = {.path = "/e", .scope = METADATA_TREE};

        rig_folder("d", 0755);
        rig_node("d/a", 0600);
        rig_folder("d0", 0755);
        rig_node("d0/a", 0600);
        ck_assert_int_eq(rig_stat(&self, "/d/a"), 0);
        ck_assert_int_eq(rig_stat(&self, "/d0/a"), 0);
        ck_assert_int_eq(rig_stat(&self, "/e"), -ENOENT);
        ck_assert_int_eq(rig_count(&self, "/"), 2);
        if (!modes[_i])
                rig_mount(0);

        metadata_change_begin(metadata, &from);
        metadata_change_begin(metadata, &to);
        ck_assert_int_eq(rename("d", "e"), 0);
        rig_folder("d", 0755);
        metadata_change_end(metadata, &from);
        metadata_change_end(metadata, &to);

        if (!modes[_i])
                rig_mount(FOREVER_NS);
        rig_calls();
        ck_assert_int_eq(rig_stat(&self, "/d0/a"), 0);
        ck_assert_uint_eq(rig_calls(), 0);
        ck_assert_int_eq(rig_stat(&self, "/d/a"), -ENOENT);
        ck_assert_int_eq(rig_stat(&self, "/e/a"), 0);
        ck_assert_int_eq(rig_count(&self, "/"), 3);
}
END_TEST

START_TEST(inode_with_an_open_change_is_not_trusted)
{
        struct attributes attributes;

        rig_node("a", 0600);
        ck_assert_int_eq(metadata_stat(metadata, &self, "/a", 0, &attributes), 0);
        ck_assert(attributes.trusted);

        struct metadata_change change = {.inode = attributes.status.st_ino};
        metadata_change_begin(metadata, &change);
        ck_assert_int_eq(metadata_stat(metadata, &self, "/a", 0, &attributes), 0);
        ck_assert(!attributes.trusted);
        ck_assert_int_le(attributes.valid_ns, SECOND_NS);
        ck_assert_int_eq(chmod("a", 0640), 0);
        ck_assert_int_eq(rig_mode("/a"), 0640);
        metadata_change_end(metadata, &change);
        ck_assert_int_eq(metadata_stat(metadata, &self, "/a", 0, &attributes), 0);
        ck_assert(attributes.trusted);
}
END_TEST

static void *keep_reading(void *argument)
{
        struct caller caller = self;

        for (atomic_bool *stop = argument; !*stop;)
                rig_stat(&caller, "/a");
        return NULL;
}

START_TEST(fetch_that_overlaps_a_change_is_not_kept)
{
        pthread_t readers[READERS];
        atomic_bool stop = false;

        rig_node("a", 0600);
        for (int i = 0; i < READERS; i++)
                ck_assert_int_eq(thread_start(&readers[i], "reader", keep_reading, &stop), 0);
        for (mode_t mode = 0600; mode < 0640; mode++) {
                change_mode("/a", mode);
                ck_assert_int_eq(rig_mode("/a"), (int)mode);
        }
        stop = true;
        for (int i = 0; i < READERS; i++)
                pthread_join(readers[i], NULL);
}
END_TEST

void add_change_tests(TCase *tests)
{
        tcase_add_loop_test(tests, change_reaches_every_hard_link, 0, ARRAY_LENGTH(modes));
        tcase_add_loop_test(tests, renamed_tree_is_gone_and_its_neighbours_stay, 0,
                            ARRAY_LENGTH(modes));
        tcase_add_test(tests, inode_with_an_open_change_is_not_trusted);
        tcase_add_test(tests, fetch_that_overlaps_a_change_is_not_kept);
}
