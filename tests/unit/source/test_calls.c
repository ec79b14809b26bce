#include <sys/file.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "../../../cache/source/resolve.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "scene.h"

START_TEST(callers_are_checked_as_themselves_with_their_groups)
{
        scene_write("shared", "x", 0640);
        ck_assert_int_eq(chown("shared", 0, GROUP_ID), 0);

        ck_assert_int_eq(scene_open(&scene.user, "/shared", O_RDONLY, NULL), 0);
        ck_assert_int_eq(scene_open(&scene.user, "/shared", O_WRONLY, NULL), -EACCES);
        ck_assert_int_eq(scene_open(&scene.other, "/shared", O_RDONLY, NULL), -EACCES);
        ck_assert_int_eq(source_access(scene.source, &scene.user, at("/shared"), R_OK), 0);
        ck_assert_int_eq(source_access(scene.source, &scene.other, at("/shared"), R_OK), -EACCES);
}
END_TEST

START_TEST(a_user_has_no_capability_and_the_daemon_gets_its_own_back)
{
        char value[8];

        scene_write("file", "x", 0644);
        ck_assert_int_eq(setxattr("file", "trusted.note", "abc", 3, 0), 0);
        ck_assert_int_eq(source_getxattr(scene.source, &scene.user, at("/file"), "trusted.note",
                                         value, sizeof(value)),
                         -ENODATA);
        ck_assert_int_eq(getxattr("file", "trusted.note", value, sizeof(value)), 3);
        scene_write("later", "x", 0644);
        ck_assert_uint_eq(scene_stat("/later").st_uid, 0);
        ck_assert_uint_eq(scene_stat("/later").st_gid, getegid());
}
END_TEST

START_TEST(groups_are_read_from_a_thread_only_while_its_ids_match)
{
        gid_t groups[] = {7, GROUP_ID};
        struct caller same = {.gid = getegid(), .tid = gettid()};
        struct caller changed = {.uid = USER_ID, .gid = getegid(), .tid = gettid()};

        ck_assert_int_eq(syscall(SYS_setgroups, ARRAY_LENGTH(groups), groups), 0);
        ck_assert(caller_in_group(&same, GROUP_ID));
        ck_assert(!caller_in_group(&same, 8));
        ck_assert(!caller_in_group(&changed, GROUP_ID));
        caller_clear(&same);
}
END_TEST

START_TEST(new_names_take_the_owner_and_umask_of_their_caller)
{
        struct source_creation folder = {.mode = S_IFDIR | 0777, .umask = 077};

        ck_assert_int_eq(source_make(scene.source, &scene.user, "/folder", &folder), 0);
        ck_assert_int_eq(scene_open(&scene.user, "/folder/file", O_WRONLY | O_CREAT, NULL), 0);
        ck_assert_int_eq(scene_open(&scene.user, "/folder/file", O_WRONLY | O_CREAT, NULL), 0);
        ck_assert_int_eq(scene_open(&scene.user, "/folder/file", O_CREAT | O_EXCL, NULL), -EEXIST);
        ck_assert_uint_eq(scene_stat("/folder").st_mode, S_IFDIR | 0700);
        ck_assert_uint_eq(scene_stat("/folder/file").st_mode, S_IFREG | 0640);
        ck_assert_uint_eq(scene_stat("/folder/file").st_uid, USER_ID);
        ck_assert_uint_eq(umask(0), 0);
        ck_assert_int_eq(source_rename(scene.source, &scene.other, "/folder", "/mine", 0), -EPERM);
        ck_assert_int_eq(source_link(scene.source, &scene.user, at("/folder/file"), "/link"), 0);
        ck_assert_int_eq(source_remove(scene.source, &scene.user, "/folder/file", 0), 0);
        ck_assert_uint_eq(scene_stat("/link").st_nlink, 1);
}
END_TEST

START_TEST(no_symlink_is_followed_with_or_without_openat2)
{
        AUTO_CLOSE int root = open(".", O_PATH | O_CLOEXEC);
        struct timespec times[2] = {{.tv_sec = 5}, {.tv_sec = 5}};
        char text[16];

        ck_assert_int_eq(mkdir("real", 0755), 0);
        scene_write("real/file", "x", 0644);
        ck_assert_int_eq(symlink("real", "folder"), 0);
        ck_assert_int_eq(symlink("real/file", "link"), 0);

        ck_assert_int_eq(scene_open(&scene.root, "/folder/file", O_RDONLY, NULL), -ESTALE);
        ck_assert_int_eq(scene_open(&scene.root, "/link", O_RDWR | O_CREAT, NULL), -ESTALE);
        ck_assert_int_eq(scene_open(&scene.root, "/../source", O_PATH, NULL), -EINVAL);
        ck_assert_int_eq(source_chmod(scene.source, &scene.root, at("/link"), 0), -EOPNOTSUPP);
        ck_assert_int_eq(source_set_times(scene.source, &scene.root, at("/link"), times), 0);
        ck_assert_int_eq(scene_stat("/link").st_mtime, 5);
        ck_assert_int_ne(scene_stat("/real/file").st_mtime, 5);
        ck_assert_int_eq(source_readlink(scene.source, &scene.user, "/link", text, sizeof(text)),
                         0);
        ck_assert_str_eq(text, "real/file");

        AUTO_CLOSE int fd = resolve_walk(root, "/real/file", O_RDONLY, 0);
        ck_assert_int_ge(fd, 0);
        ck_assert_int_eq(resolve_walk(root, "/folder/file", O_RDONLY, 0), -ELOOP);
        ck_assert_int_eq(resolve_walk(root, "/real/file/x", O_RDONLY, 0), -ENOTDIR);
}
END_TEST

START_TEST(a_fifo_is_refused_without_blocking)
{
        ck_assert_int_eq(mkfifo("fifo", 0666), 0);
        ck_assert_int_eq(scene_open(&scene.root, "/fifo", O_RDONLY, NULL), -ESTALE);
        ck_assert_int_eq(scene_open(&scene.root, "/fifo", O_WRONLY | O_CREAT, NULL), -ESTALE);
}
END_TEST

START_TEST(writes_land_where_they_say_and_reads_are_counted_exactly)
{
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        char text[16] = "";
        uint64_t landed;

        scene_write("file", "abc", 0666);
        ck_assert_int_eq(scene_open(&scene.user, "/file", O_RDWR | O_APPEND, &file), 0);
        ck_assert_int_eq(fcntl(source_file_fd(file), F_GETFD), 0);
        ck_assert_int_eq(source_file_write(file, "de", 2, 0, true, &landed), 2);
        ck_assert_uint_eq(landed, 3);
        ck_assert_int_eq(source_file_write(file, "X", 1, 1, false, &landed), 1);
        ck_assert_int_eq(source_file_read(file, text, sizeof(text), 0), 5);
        ck_assert_str_eq(text, "aXcde");
        ck_assert_uint_eq(counter_value(&scene.counters, COUNTER_SOURCE_READ_BYTES), 5);
}
END_TEST

START_TEST(an_unlinked_file_reopens_with_locks_of_its_own)
{
        AUTO_SOURCE_FILE struct source_file *first = NULL;
        AUTO_SOURCE_FILE struct source_file *second = NULL;

        ck_assert_int_eq(scene_open(&scene.user, "/file", O_RDWR | O_CREAT, &first), 0);
        ck_assert_int_eq(unlink("file"), 0);
        ck_assert_int_eq(source_file_reopen(first, &scene.user, O_RDWR, &second), 0);
        ck_assert_int_eq(source_file_flock(first, LOCK_EX), 0);
        ck_assert_int_eq(source_file_flock(second, LOCK_EX), -EAGAIN);
}
END_TEST

static uint64_t inode_in_new_submount(void)
{
        AUTO_LISTING struct listing listing = {0};
        struct listing_entry entry;
        size_t position = 0;

        scene_mount("inner");
        scene_write("inner/file", "x", 0644);
        ck_assert_int_eq(source_list(scene.source, &scene.user, "/inner", &listing, NULL), 0);
        ck_assert(listing_next(&listing, &position, &entry));
        ck_assert_uint_eq(entry.inode, scene_stat("/inner/file").st_ino);
        ck_assert(!listing_next(&listing, &position, &entry));
        return entry.inode;
}

START_TEST(inodes_are_unique_over_submounts_and_outlast_a_remount)
{
        struct stat direct;

        scene_write("file", "x", 0644);
        ck_assert_int_eq(stat("file", &direct), 0);
        ck_assert_uint_eq(scene_stat("/file").st_ino, direct.st_ino);

        uint64_t inner = inode_in_new_submount();
        ck_assert_int_eq(stat("inner/file", &direct), 0);
        ck_assert_uint_ne(inner, direct.st_ino);

        uint64_t tag = inner ^ direct.st_ino;
        ck_assert_int_eq(umount2("inner", MNT_DETACH), 0);
        scene_mount("takes-the-device-number");
        inner = inode_in_new_submount();
        ck_assert_int_eq(stat("inner/file", &direct), 0);
        ck_assert_uint_eq(inner ^ direct.st_ino, tag);
}
END_TEST

START_TEST(the_bare_folder_is_never_touched_and_a_new_mount_is_found)
{
        scene_write("old", "x", 0644);
        ck_assert_int_eq(scene_open(&scene.root, "/old", O_RDONLY, NULL), 0);
        ck_assert_int_eq(umount2(scene.path, MNT_DETACH), 0);

        ck_assert_int_eq(scene_open(&scene.root, "/old", O_RDONLY, NULL), -EHOSTDOWN);
        ck_assert_int_eq(scene_open(&scene.root, "/new", O_WRONLY | O_CREAT, NULL), -EHOSTDOWN);
        ck_assert_int_eq(source_state(scene.source), SOURCE_DOWN);
        ck_assert_int_eq(rmdir(scene.path), 0);

        scene_mount(scene.path);
        ck_assert_int_eq(scene_open(&scene.root, "/old", O_RDONLY, NULL), -ENOENT);
        ck_assert_int_eq(source_state(scene.source), SOURCE_OK);
}
END_TEST

START_TEST(an_idle_source_can_be_unmounted)
{
        ck_assert(S_ISDIR(scene_stat("/").st_mode));
        ck_assert_int_eq(chdir("/"), 0);
        while (umount(scene.path) < 0) {
                ck_assert_int_eq(errno, EBUSY);
                clock_sleep(20 * MILLISECOND_NS);
        }
        ck_assert_int_eq(scene_open(&scene.root, "/", O_PATH, NULL), -EHOSTDOWN);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        if (!scene_attach(tests))
                return;
        tcase_add_test(tests, callers_are_checked_as_themselves_with_their_groups);
        tcase_add_test(tests, a_user_has_no_capability_and_the_daemon_gets_its_own_back);
        tcase_add_test(tests, groups_are_read_from_a_thread_only_while_its_ids_match);
        tcase_add_test(tests, new_names_take_the_owner_and_umask_of_their_caller);
        tcase_add_test(tests, no_symlink_is_followed_with_or_without_openat2);
        tcase_add_test(tests, a_fifo_is_refused_without_blocking);
        tcase_add_test(tests, writes_land_where_they_say_and_reads_are_counted_exactly);
        tcase_add_test(tests, an_unlinked_file_reopens_with_locks_of_its_own);
        tcase_add_test(tests, inodes_are_unique_over_submounts_and_outlast_a_remount);
        tcase_add_test(tests, the_bare_folder_is_never_touched_and_a_new_mount_is_found);
        tcase_add_test(tests, an_idle_source_can_be_unmounted);
}
