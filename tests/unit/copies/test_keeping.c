#include <errno.h>

#include "base/cleanup.h"
#include "rig.h"

#define LIMIT_BYTES (16 * MIB)
/* A filesystem's own blocks for a file with holes. */
#define SLACK_BYTES (64 * KIB)

static bool accounts_match_the_disk(void)
{
        uint64_t charged_bytes = rig_charged_bytes();
        uint64_t allocated_bytes = rig_allocated_bytes();

        return MAX(charged_bytes, allocated_bytes) - MIN(charged_bytes, allocated_bytes) <=
               SLACK_BYTES;
}

START_TEST(a_file_larger_than_the_cache_stays_within_it_and_spares_a_lent_copy)
{
        struct sample lent;
        struct sample large;

        rig_open(LIMIT_BYTES);
        ck_assert_int_eq(copies_start(cache.copies), 0);
        sample_create(&lent, 2 * MIB, 2 * MIB);
        sample_create(&large, 2 * LIMIT_BYTES, 2 * LIMIT_BYTES);
        sample_open(&lent);
        sample_open(&large);
        ck_assert_int_eq(copy_fill(lent.copy, lent.file, NULL, NULL, NULL), 0);
        ck_assert(sample_lend(&lent));

        sample_read_all(&large);
        copies_flush(cache.copies);
        ck_assert_uint_le(rig_allocated_bytes(), LIMIT_BYTES);
        ck_assert_int_eq(copy_presence(lent.copy), COPY_WHOLE);
        ck_assert_int_eq(copy_fill(large.copy, large.file, NULL, NULL, NULL), -ENOSPC);
        AWAIT(accounts_match_the_disk());

        /* Once returned it may go, but a reader that lingers keeps every byte. */
        int fd = copy_open_file(lent.copy);
        copy_return(lent.copy);
        while (copy_presence(lent.copy) != COPY_ABSENT)
                sample_read_all(&large);
        copies_flush(cache.copies);
        ck_assert_int_eq(lseek(fd, 0, SEEK_HOLE), 2 * MIB);
        close(fd);
        ck_assert_uint_eq(rig_count(COUNTER_DAMAGED_FILES), 0);
        sample_close(&lent);
        sample_close(&large);
        rig_close();
}
END_TEST

START_TEST(a_refused_preload_succeeds_as_soon_as_the_loan_in_its_way_has_ended)
{
        struct sample lent;
        struct sample wanted;

        rig_open(LIMIT_BYTES);
        ck_assert_int_eq(copies_start(cache.copies), 0);
        sample_create(&lent, 15 * MIB, 0);
        sample_create(&wanted, MIB, MIB);
        sample_open(&lent);
        sample_open(&wanted);
        ck_assert_int_eq(copy_fill(lent.copy, lent.file, NULL, NULL, NULL), 0);
        ck_assert(sample_lend(&lent));
        ck_assert_int_eq(copy_fill(wanted.copy, wanted.file, NULL, NULL, NULL), -ENOSPC);

        copy_return(lent.copy);
        ck_assert_int_eq(copy_fill(wanted.copy, wanted.file, NULL, NULL, NULL), 0);
        sample_close(&lent);
        sample_close(&wanted);
        rig_close();
}
END_TEST

static struct sample crowd[24];

static void *use_crowd(void *stride)
{
        for (size_t i = 0; i < ARRAY_LENGTH(crowd); i++) {
                struct sample *sample = &crowd[i * *(size_t *)stride % ARRAY_LENGTH(crowd)];
                bool lent = sample_lend(sample);

                sample_read_all(sample);
                if (i == ARRAY_LENGTH(crowd) / 2)
                        copies_retire(cache.copies, sample->version.inode);
                if (lent)
                        copy_return(sample->copy);
        }
        return NULL;
}

START_TEST(readers_loans_and_eviction_together_leave_true_accounts)
{
        size_t strides[] = {1, 5, 7, 11};
        pthread_t threads[ARRAY_LENGTH(strides)];
        struct copies_usage usage;

        rig_open(LIMIT_BYTES);
        ck_assert_int_eq(copies_start(cache.copies), 0);
        for (size_t i = 0; i < ARRAY_LENGTH(crowd); i++)
                sample_create(&crowd[i], i * 110001, i * 110001);
        for (size_t i = 0; i < ARRAY_LENGTH(crowd); i++)
                sample_open(&crowd[i]);
        for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
                ck_assert_int_eq(pthread_create(&threads[i], NULL, use_crowd, &strides[i]), 0);
        for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
                pthread_join(threads[i], NULL);
        AWAIT(accounts_match_the_disk());
        for (size_t i = 0; i < ARRAY_LENGTH(crowd); i++) {
                copies_retire(cache.copies, crowd[i].version.inode);
                sample_close(&crowd[i]);
        }
        copies_usage(cache.copies, &usage);
        ck_assert_uint_eq(usage.cached_bytes, 0);
        ck_assert_uint_eq(usage.cached_files, 0);
        AWAIT(rig_charged_bytes() == 0 && rig_allocated_bytes() == 0);
        ck_assert_uint_eq(rig_count(COUNTER_DAMAGED_FILES), 0);
        rig_close();
}
END_TEST

static struct store_file leave_file(void)
{
        struct store_file file = {store_new_id(cache.store), 0};

        ck_assert_int_eq(store_create(cache.store, file, MIB), 0);
        ck_assert_int_eq(store_write(cache.store, file, 0, NULL, MIB), 0);
        return file;
}

START_TEST(a_start_sweeps_what_is_unrecorded_and_spares_what_is_adopted)
{
        struct version version = {.inode = UINT64_MAX, .size_bytes = MIB};
        struct store_file_status status;
        struct sample partial;
        char text[4] = "";

        rig_open(LIMIT_BYTES);
        ck_assert_int_eq(copies_start(cache.copies), 0);
        sample_create(&partial, 4 * MIB, 4 * MIB);
        sample_open(&partial);
        ck_assert_int_eq(sample_read(&partial, MIB, 10), 0);
        copies_flush(cache.copies);
        struct store_file file = {copy_id(partial.copy), 0};
        ck_assert_int_eq(store_write(cache.store, file, 3 * MIB, NULL, MIB), 0);
        struct store_file orphan = leave_file();
        struct store_file held = leave_file();
        sample_close(&partial);
        rig_close();

        rig_open(LIMIT_BYTES);
        struct copy *adopted = copies_adopt(cache.copies, held.id, &version);
        copy_lend_again(adopted);
        ck_assert_int_eq(copies_start(cache.copies), 0);
        AWAIT(rig_charged_bytes() == 2 * MIB && accounts_match_the_disk());
        ck_assert_int_eq(store_stat(cache.store, orphan, &status), -ENOENT);
        sample_open(&partial);
        ck_assert_int_eq(sample_read(&partial, MIB, 10), 0);
        ck_assert_uint_eq(rig_count(COUNTER_SOURCE_READ_BYTES), 0);
        sample_close(&partial);

        ck_assert_int_eq(copy_mirror_write(adopted, "new", 3, MIB), 0);
        int fd = copy_open_file(adopted);
        ck_assert_int_eq(pread(fd, text, 3, MIB), 3);
        ck_assert_str_eq(text, "new");
        close(fd);
        copy_return(adopted);
        copy_unref(adopted);
        AWAIT(rig_charged_bytes() == MIB && accounts_match_the_disk());
        rig_close();
}
END_TEST

void add_keeping_tests(TCase *tests)
{
        tcase_add_test(tests, a_file_larger_than_the_cache_stays_within_it_and_spares_a_lent_copy);
        tcase_add_test(tests, a_refused_preload_succeeds_as_soon_as_the_loan_in_its_way_has_ended);
        tcase_add_test(tests, readers_loans_and_eviction_together_leave_true_accounts);
        tcase_add_test(tests, a_start_sweeps_what_is_unrecorded_and_spares_what_is_adopted);
}
