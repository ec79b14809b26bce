#include <dirent.h>

#include "../../../cache/source/watch.h"
#include "unit.h"

START_TEST(a_listing_cut_anywhere_gives_only_its_whole_entries)
{
        AUTO_LISTING struct listing listing = {0};
        struct listing_entry entry = {UINT64_MAX, DT_REG, "a\n\xff"};

        ck_assert_int_eq(listing_add(&listing, &entry), 0);
        ck_assert_int_eq(listing_add(&listing, &entry), 0);
        for (size_t length = 0; length <= listing.length; length++) {
                struct listing cut = {.bytes = listing.bytes, .length = length};
                struct listing_entry found;
                size_t position = 0;
                size_t count = 0;

                for (; listing_next(&cut, &position, &found); count++) {
                        ck_assert_uint_eq(found.inode, entry.inode);
                        ck_assert_str_eq(found.name, entry.name);
                }
                ck_assert_uint_eq(2 * length / listing.length, count);
        }
}
END_TEST

START_TEST(a_waiting_call_makes_the_source_slow_and_then_down_unless_others_end)
{
        static struct watch watch;
        int64_t now_ns = SECOND_NS;
        int waiting = watch_begin(&watch, now_ns);

        ck_assert_int_eq(watch_state(&watch, now_ns), SOURCE_OK);
        ck_assert_int_eq(watch_state(&watch, now_ns + WATCH_SLOW_NS), SOURCE_SLOW);
        now_ns += WATCH_DOWN_NS;
        ck_assert_int_eq(watch_state(&watch, now_ns), SOURCE_DOWN);
        watch_end(&watch, watch_begin(&watch, now_ns), false, now_ns);
        ck_assert_int_eq(watch_state(&watch, now_ns), SOURCE_SLOW);
        watch_end(&watch, waiting, false, now_ns);
        ck_assert_int_eq(watch_state(&watch, now_ns), SOURCE_OK);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, a_listing_cut_anywhere_gives_only_its_whole_entries);
        tcase_add_test(tests, a_waiting_call_makes_the_source_slow_and_then_down_unless_others_end);
}
