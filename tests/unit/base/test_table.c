#include <stdbool.h>

#include "../unit.h"
#include "base/macros.h"
#include "base/table.h"

static struct table_entry entries[1000];

/* Every three entries share a hash. */
static struct table filled_table(size_t count)
{
        struct table table = {0};

        for (size_t i = 0; i < count; i++)
                table_insert(&table, &entries[i], hash_number(i / 3));
        return table;
}

static bool holds(const struct table *table, size_t index)
{
        for (struct table_entry *entry = table_find(table, hash_number(index / 3)); entry;
             entry = table_find_next(entry)) {
                ck_assert_uint_eq((entry - entries) / 3, index / 3);
                if (entry == &entries[index])
                        return true;
        }
        return false;
}

START_TEST(entries_are_found_after_growth_until_they_are_removed)
{
        struct table table = filled_table(ARRAY_LENGTH(entries));

        ck_assert_uint_ge(table.bucket_count, ARRAY_LENGTH(entries) / 2);
        for (size_t i = 0; i < ARRAY_LENGTH(entries); i += 2)
                table_remove(&table, &entries[i]);
        for (size_t i = 0; i < ARRAY_LENGTH(entries); i++)
                ck_assert_int_eq(holds(&table, i), i % 2);
        table_clear(&table);
        ck_assert(!holds(&table, 1));
}
END_TEST

START_TEST(a_walk_that_removes_sees_each_entry_once)
{
        for (size_t count = 0; count < 70; count++) {
                struct table table = filled_table(count);
                struct table_entry *next;
                size_t seen = 0;

                for (struct table_entry *entry = table_step(&table, NULL); entry; entry = next) {
                        next = table_step(&table, entry);
                        table_remove(&table, entry);
                        seen++;
                }
                ck_assert_uint_eq(seen, count);
                ck_assert_uint_eq(table.count, 0);
                table_clear(&table);
        }
}
END_TEST

START_TEST(numbers_that_differ_only_in_high_bits_spread_over_the_buckets)
{
        for (int shift = 0; shift <= 54; shift++) {
                unsigned lengths[1024] = {0};
                unsigned longest = 0;

                for (uint64_t number = 0; number < ARRAY_LENGTH(lengths); number++) {
                        unsigned length =
                                ++lengths[hash_number(number << shift) % ARRAY_LENGTH(lengths)];

                        longest = MAX(longest, length);
                }
                ck_assert_uint_le(longest, 12);
        }
}
END_TEST

START_TEST(the_seed_and_the_last_byte_change_a_hash)
{
        ck_assert_uint_ne(hash_bytes("ab", 2, 1), hash_bytes("ab", 2, 2));
        ck_assert_uint_ne(hash_bytes("ab", 2, 1), hash_bytes("ac", 2, 1));
        ck_assert_uint_eq(hash_bytes("ab", 1, 1), hash_bytes("ac", 1, 1));
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, entries_are_found_after_growth_until_they_are_removed);
        tcase_add_test(tests, a_walk_that_removes_sees_each_entry_once);
        tcase_add_test(tests, numbers_that_differ_only_in_high_bits_spread_over_the_buckets);
        tcase_add_test(tests, the_seed_and_the_last_byte_change_a_hash);
}
