#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "rig.h"

static void start(struct sample *sample, uint64_t size_bytes, uint64_t filled_bytes)
{
        rig_open(256 * MIB);
        ck_assert_int_eq(copies_start(cache.copies), 0);
        sample_create(sample, size_bytes, filled_bytes);
        sample_open(sample);
}

static void stop(struct sample *sample)
{
        sample_close(sample);
        rig_close();
}

START_TEST(a_cold_epoch_misses_and_a_warm_one_hits_also_after_a_restart)
{
        const uint64_t size_bytes = 5 * MIB + 77;
        struct sample sample;

        start(&sample, size_bytes, size_bytes);
        ck_assert_int_eq(copy_presence(sample.copy), COPY_ABSENT);
        sample_read_all(&sample);
        ck_assert_int_eq(copy_presence(sample.copy), COPY_WHOLE);
        ck_assert_uint_eq(rig_count(COUNTER_HIT_BYTES), 0);
        sample_read_all(&sample);
        ck_assert_uint_eq(rig_count(COUNTER_MISS_BYTES), size_bytes);
        ck_assert_uint_eq(rig_count(COUNTER_HIT_BYTES), size_bytes);
        ck_assert_uint_eq(rig_count(COUNTER_SOURCE_READ_BYTES), size_bytes);
        stop(&sample);

        /* Not started, so the copy is found on demand. */
        rig_open(256 * MIB);
        sample_open(&sample);
        source_file_unref(take_pointer(&sample.file));
        sample_read_all(&sample);
        ck_assert_uint_eq(rig_count(COUNTER_HIT_BYTES), size_bytes);
        stop(&sample);
}
END_TEST

static void *read_all(void *sample)
{
        sample_read_all(sample);
        return NULL;
}

START_TEST(eight_readers_fetch_each_extent_once)
{
        struct sample sample;
        pthread_t threads[8];

        start(&sample, 6 * MIB, 6 * MIB);
        for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
                ck_assert_int_eq(pthread_create(&threads[i], NULL, read_all, &sample), 0);
        for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
                pthread_join(threads[i], NULL);
        ck_assert_uint_eq(rig_count(COUNTER_SOURCE_READ_BYTES), 6 * MIB);
        stop(&sample);
}
END_TEST

START_TEST(only_a_sequential_reader_gets_read_ahead)
{
        struct sample sample;

        start(&sample, 5 * GIB, MIB);
        for (uint64_t i = 1; i <= 6; i++)
                ck_assert_int_eq(sample_read(&sample, i * 800 * MIB + MIB / 2, MIB), 0);
        ck_assert_uint_eq(rig_count(COUNTER_SOURCE_READ_BYTES), 12 * MIB);
        ck_assert_int_eq(sample_read(&sample, 0, MIB), 0);
        AWAIT(copy_cached_bytes(sample.copy) > 13 * MIB);
        stop(&sample);
}
END_TEST

START_TEST(a_file_that_changes_under_a_fill_is_read_through)
{
        struct sample sample;

        start(&sample, 2 * MIB, 2 * MIB);
        ck_assert_int_eq(sample_read(&sample, 0, 10), 0);
        AUTO_CLOSE int fd = open(sample_source_path(&sample), O_WRONLY);
        ck_assert_int_eq(pwrite(fd, "changed", 7, MIB - 3), 7);
        ck_assert_int_eq(sample_read(&sample, MIB - 10, 20), 0);
        ck_assert_ptr_null(copies_find(cache.copies, &sample.version));
        AWAIT(rig_charged_bytes() == 0);
        stop(&sample);
}
END_TEST

START_TEST(a_moved_ctime_keeps_nothing_until_the_copy_is_carried_over)
{
        struct sample sample;
        struct stat status;

        start(&sample, MIB, MIB);
        ck_assert_int_eq(chmod(sample_source_path(&sample), 0600), 0);
        ck_assert_int_eq(sample_read(&sample, 0, 10), 0);
        ck_assert_int_eq(sample_read(&sample, 10, 10), 0);
        ck_assert_int_eq(copy_presence(sample.copy), COPY_ABSENT);
        ck_assert_uint_eq(rig_count(COUNTER_SOURCE_READ_BYTES), MIB + 10);

        ck_assert_int_eq(stat(sample_source_path(&sample), &status), 0);
        struct version after = version_of(&status);
        copies_carry_over(cache.copies, &sample.version, &after, NULL);
        ck_assert_int_eq(sample_read(&sample, 0, 10), 0);
        ck_assert_int_eq(copy_presence(sample.copy), COPY_WHOLE);
        stop(&sample);
}
END_TEST

START_TEST(a_ctime_in_the_future_settles_by_being_seen)
{
        struct copy_request request = {
                .version = {.inode = 1, .ctime_ns = clock_wall_ns() + 3600 * SECOND_NS}};

        rig_open(256 * MIB);
        ck_assert_ptr_null(copies_attach(cache.copies, &request));
        AWAIT(copies_settle_ns(cache.copies, &request.version) == 0);
        struct copy *empty = copies_attach(cache.copies, &request);
        ck_assert_int_eq(copy_presence(empty), COPY_WHOLE);
        copy_unref(empty);
        ck_assert_ptr_null(copies_find(cache.copies, &request.version));
        rig_close();
}
END_TEST

START_TEST(a_damaged_copy_is_not_lent_and_is_fetched_again)
{
        const struct timespec long_ago[2] = {{.tv_sec = 1}, {.tv_sec = 1}};
        struct sample sample;

        start(&sample, 2 * MIB, 2 * MIB);
        for (uint64_t round = 1; round <= 2; round++) {
                ck_assert_int_eq(copy_fill(sample.copy, sample.file, NULL, NULL, NULL), 0);
                AUTO_CLOSE int fd = sample_open_cache_file(&sample);
                ck_assert_int_ge(round == 1 ? pwrite(fd, "rot", 3, 5000) : ftruncate(fd, 5000), 0);
                ck_assert_int_eq(futimens(fd, long_ago), 0);
                ck_assert(!sample_lend(&sample));
                sample_read_all(&sample);
                ck_assert_uint_eq(rig_count(COUNTER_DAMAGED_FILES), round);
                AWAIT(sample_lend(&sample));
                copy_return(sample.copy);
        }

        /* One that was only touched is checked, and kept. */
        AUTO_CLOSE int fd = sample_open_cache_file(&sample);
        ck_assert_int_eq(futimens(fd, long_ago), 0);
        AWAIT(sample_lend(&sample));
        copy_return(sample.copy);
        ck_assert_uint_eq(rig_count(COUNTER_DAMAGED_FILES), 2);
        stop(&sample);
}
END_TEST

void add_reading_tests(TCase *tests)
{
        tcase_add_test(tests, a_cold_epoch_misses_and_a_warm_one_hits_also_after_a_restart);
        tcase_add_test(tests, eight_readers_fetch_each_extent_once);
        tcase_add_test(tests, only_a_sequential_reader_gets_read_ahead);
        tcase_add_test(tests, a_file_that_changes_under_a_fill_is_read_through);
        tcase_add_test(tests, a_moved_ctime_keeps_nothing_until_the_copy_is_carried_over);
        tcase_add_test(tests, a_ctime_in_the_future_settles_by_being_seen);
        tcase_add_test(tests, a_damaged_copy_is_not_lent_and_is_fetched_again);
}
