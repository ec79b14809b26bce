#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../../cache/store/disk.h"
#include "base/cleanup.h"
#include "rig.h"

static struct store_file make_file(uint64_t size_bytes)
{
        struct store_file file = {store_new_id(rig.store), 0};

        ck_assert_int_eq(store_create(rig.store, file, size_bytes), 0);
        return file;
}

static struct disk_usage usage_of(unsigned disk)
{
        struct disk_usage usage;

        store_disk_usage(rig.store, disk, &usage);
        return usage;
}

static void expect_refusal(const char *cause)
{
        ck_assert_int_lt(rig_claim(), 0);
        ck_assert_ptr_nonnull(strstr(rig.failure.text, cause));
        ck_assert_ptr_nonnull(strstr(rig.failure.text, rig.settings.caches[0]));
}

START_TEST(folders_that_are_not_ours_are_refused_by_name)
{
        rig_init(1);
        ck_assert_int_eq(rig_claim(), 0);
        int lock_fd = rig.fds[0];
        expect_refusal("locked");
        close(lock_fd);
        rig.settings.source[1] = 'S';
        expect_refusal("another source, /shared/data");
        rig_write(MARKER_NAME, "emberfs cache format 2\n");
        expect_refusal("newer format");
        ck_assert_int_eq(unlink(rig_path(MARKER_NAME)), 0);
        rig_write("thesis.tex", "mine");
        expect_refusal("thesis.tex");
        ck_assert_int_eq(chmod(rig_path(""), 0777), 0);
        expect_refusal("writable by other");
}
END_TEST

START_TEST(a_bare_mount_point_gets_the_recorded_identity)
{
        rig_init(1);
        ck_assert_int_eq(rig_claim(), 0);
        rig_close();
        rig.identity = (struct source_identity){"/", "ext4"};
        ck_assert_int_eq(rig_claim(), 0);
        ck_assert_str_eq(rig.identity.mountpoint, "/shared");
        rig_close();
}
END_TEST

START_TEST(bytes_come_back_and_the_size_stays_exact)
{
        static char bytes[MIB + 777];
        struct store_file_status status;
        const void *data;

        for (size_t i = 0; i < sizeof(bytes); i++)
                bytes[i] = (char)(i % 251);
        rig_init(1);
        rig.settings.no_io_uring = _i;
        rig_open();
        struct store_file file = make_file(sizeof(bytes));
        ck_assert_int_eq(store_write(rig.store, file, MIB, bytes + MIB, 777), 0);
        ck_assert_int_eq(store_write(rig.store, file, 0, bytes, MIB), 0);
        ck_assert_int_eq(store_read(rig.store, file, 999, MIB, &data), sizeof(bytes) - 999);
        ck_assert(memcmp(data, bytes + 999, sizeof(bytes) - 999) == 0);
        ck_assert_int_eq(store_sync(rig.store, 0, &file.id, 1), 0);
        ck_assert_int_eq(store_punch(rig.store, file, 0, sizeof(bytes)), 0);
        ck_assert_int_eq(store_stat(rig.store, file, &status), 0);
        ck_assert_uint_eq(status.size_bytes, sizeof(bytes));
        ck_assert_uint_lt(status.allocated_bytes, MIB);
        ck_assert_int_eq(store_unlink(rig.store, file, 0, false), 0);
        ck_assert_int_eq(store_read(rig.store, file, 0, 1, &data), -ENOENT);
        rig_close();
}
END_TEST

START_TEST(a_later_worker_lists_old_files_and_skips_their_ids)
{
        uint64_t *ids;
        size_t count;

        rig_init(2);
        rig_open();
        struct store_file file = make_file(1);
        uint64_t disk_id = usage_of(0).id;
        rig_close();
        rig_open();
        ck_assert_uint_ge(store_new_id(rig.store), file.id + IDS_PER_WORKER);
        ck_assert_uint_eq(usage_of(0).id, disk_id);
        ck_assert_int_eq(store_locate(rig.store, file.id), 0);
        ck_assert_int_eq(store_list(rig.store, 0, (file.id >> 8) % 256, &ids, &count), 0);
        ck_assert_uint_eq(count, 1);
        ck_assert_uint_eq(ids[0], file.id);
        free(ids);
        rig_close();
}
END_TEST

START_TEST(disks_fill_evenly_up_to_the_limit)
{
        unsigned granted[2] = {0};

        rig_init(2);
        rig_open();
        for (int disk = 0; store_reserve(rig.store, disk, MIB) == 0;
             disk = store_pick_disk(rig.store))
                granted[disk]++;
        /* The folders take part of each disk's eighth MiB. */
        ck_assert_uint_eq(granted[0], 7);
        ck_assert_uint_eq(granted[1], 7);
        store_release(rig.store, 1, MIB);
        ck_assert_int_eq(store_reserve(rig.store, 1, MIB), 0);
        rig_close();
}
END_TEST

START_TEST(an_unlinked_file_counts_while_it_is_mapped)
{
        rig_init(1);
        rig_open();
        struct store_file file = make_file(MIB);
        int fd = store_open_file(rig.store, file, &(struct store_file_status){0});
        void *mapping = mmap(NULL, MIB, PROT_READ, MAP_SHARED, fd, 0);
        ck_assert_ptr_ne(mapping, MAP_FAILED);
        close(fd);
        ck_assert_int_eq(store_reserve(rig.store, 0, 15 * MIB), 0);
        ck_assert_int_eq(store_unlink(rig.store, file, 15 * MIB, true), 0);
        ck_assert_int_eq(store_reserve(rig.store, 0, 2 * MIB), -ENOSPC);
        munmap(mapping, MIB);
        WAIT_UNTIL(store_reserve(rig.store, 0, 2 * MIB) == 0);
        rig_close();
}
END_TEST

static bool is_mapped_by(pid_t process, struct store_file file)
{
        char name[FILE_PATH_BYTES], line[PATH_MAX];
        bool found = false;

        snprintf(line, sizeof(line), "/proc/%d/maps", (int)process);
        FILE *maps = fopen(line, "re");
        ck_assert_ptr_nonnull(maps);
        snprintf(name, sizeof(name), "/%016llx", (unsigned long long)file.id);
        while (!found && fgets(line, sizeof(line), maps))
                found = strstr(line, name);
        fclose(maps);
        return found;
}

static bool is_mapped(struct store_file file)
{
        return is_mapped_by(getpid(), file);
}

/* R1, whichever comes first. */
START_TEST(an_unlinked_file_does_not_stay_resident)
{
        rig_init(1);
        rig_open();
        struct store_file file = make_file(MIB);
        AUTO_CLOSE int fd = store_open_file(rig.store, file, &(struct store_file_status){0});
        residents_add(&rig.store->disks[0], file.id, fd);
        ck_assert(is_mapped(file));
        ck_assert_int_eq(store_unlink(rig.store, file, 0, false), 0);
        ck_assert(!is_mapped(file));
        residents_add(&rig.store->disks[0], file.id, fd);
        ck_assert(!is_mapped(file));
        rig_close();
}
END_TEST

/* R2 */
START_TEST(a_child_process_keeps_no_file_resident)
{
        int status;

        rig_init(1);
        rig_open();
        struct store_file file = make_file(MIB);
        AUTO_CLOSE int fd = store_open_file(rig.store, file, &(struct store_file_status){0});
        residents_add(&rig.store->disks[0], file.id, fd);
        pid_t child = fork();
        if (child == 0)
                _exit(raise(SIGSTOP));
        ck_assert_int_eq(waitpid(child, &status, WUNTRACED), child);
        bool is_inherited = is_mapped_by(child, file);
        kill(child, SIGKILL);
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        ck_assert(is_mapped(file) && !is_inherited);
        rig_close();
}
END_TEST

/* T2 and K1. Opening a FIFO for writing stalls until it has a reader. */
START_TEST(a_stalled_disk_fails_and_comes_back_unaided)
{
        char name[FILE_PATH_BYTES];

        rig_init(1);
        rig_open();
        struct store_file file = make_file(1);
        snprintf(name, sizeof(name), DATA_NAME "/%02x/%016llx", (unsigned)(file.id >> 8) % 256,
                 (unsigned long long)file.id);
        ck_assert_int_eq(mkfifo(rig_path("fifo"), 0600), 0);
        ck_assert_int_eq(renameat(rig.fds[0], "fifo", rig.fds[0], name), 0);
        ck_assert_int_eq(store_open_file(rig.store, file, &(struct store_file_status){0}), -ENOENT);
        int64_t usual_ns = atomic_exchange(&rig.store->deadline_ns, 50 * MILLISECOND_NS);
        WAIT_UNTIL(store_truncate(rig.store, file, 1) == -ETIMEDOUT);
        rig.store->deadline_ns = usual_ns;
        ck_assert_int_eq(store_disk_state(rig.store, 0), DISK_FAILED);
        int fd = open(rig_path(name), O_RDWR | O_CLOEXEC);
        WAIT_UNTIL(store_disk_state(rig.store, 0) == DISK_OK);
        close(fd);
        make_file(1);
        rig_close();
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, folders_that_are_not_ours_are_refused_by_name);
        tcase_add_test(tests, a_bare_mount_point_gets_the_recorded_identity);
        tcase_add_loop_test(tests, bytes_come_back_and_the_size_stays_exact, 0, 2);
        tcase_add_test(tests, a_later_worker_lists_old_files_and_skips_their_ids);
        tcase_add_test(tests, disks_fill_evenly_up_to_the_limit);
        tcase_add_test(tests, an_unlinked_file_counts_while_it_is_mapped);
        tcase_add_test(tests, an_unlinked_file_does_not_stay_resident);
        tcase_add_test(tests, a_child_process_keeps_no_file_resident);
        tcase_add_test(tests, a_stalled_disk_fails_and_comes_back_unaided);
}
