#include <errno.h>
#include <stdio.h>

#include "../../../cache/metadata/memory.h"
#include "rig.h"

START_TEST(memory_stays_within_its_limit_and_keeps_what_is_used)
{
        struct memory memory;
        char path[32];

        memory_init(&memory, 64 * KIB);
        for (unsigned i = 0; i < 2000; i++) {
                AUTO_RECORD struct record *record =
                        record_of_file(&(struct stat){.st_ino = i + 1, .st_mode = S_IFREG}, 0);

                (void)snprintf(path, sizeof(path), "/%u/x/%u", i / 10, i);
                memory_put(&memory, path, record);
                ck_assert_ptr_nonnull(memory_get(&memory, "/0/x/0", NAME_SELF));
                ck_assert_uint_le(memory.used_bytes, memory.limit_bytes / 3);
        }
        ck_assert_ptr_null(memory_get(&memory, "/0/x/1", NAME_SELF));
        memory_clear(&memory);
        ck_assert_uint_eq(memory.used_bytes, 0);
}
END_TEST

START_TEST(listing_may_take_more_memory_than_the_names_in_it)
{
        AUTO_LISTING struct listing listing = {0};
        struct memory memory;
        char path[32];

        memory_init(&memory, 64 * KIB);
        while (listing.length < 24 * KIB)
                ck_assert_int_eq(
                        listing_add(&listing, &(struct listing_entry){.name = "a long name"}), 0);

        AUTO_RECORD struct record *large =
                record_of_listing(&(struct stat){.st_mode = S_IFDIR}, &listing, 0);
        memory_put(&memory, "/", large);
        for (unsigned i = 0; i < 500; i++) {
                AUTO_RECORD struct record *record =
                        record_of_file(&(struct stat){.st_ino = i + 1, .st_mode = S_IFREG}, 0);

                (void)snprintf(path, sizeof(path), "/%u", i);
                memory_put(&memory, path, record);
                ck_assert_ptr_eq(memory_get(&memory, "/", NAME_LISTING), large);
        }
        memory_clear(&memory);
        ck_assert_uint_eq(memory.listing_bytes, 0);
}
END_TEST

START_TEST(damaged_row_is_refused)
{
        AUTO_RECORD struct record *record = record_of_file(&(struct stat){.st_mode = S_IFREG}, 0);
        AUTO_RECORD struct record *loaded = NULL;
        struct name_row row = record_seal(record);

        ck_assert_int_eq(record_from_row(&row, &loaded), 0);
        record->head.mode |= S_IROTH;
        ck_assert_int_eq(record_from_row(&row, &loaded), -EUCLEAN);
}
END_TEST

void add_memory_tests(TCase *tests)
{
        tcase_add_test(tests, memory_stays_within_its_limit_and_keeps_what_is_used);
        tcase_add_test(tests, listing_may_take_more_memory_than_the_names_in_it);
        tcase_add_test(tests, damaged_row_is_refused);
}
