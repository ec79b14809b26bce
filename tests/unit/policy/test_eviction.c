#include <string.h>

#include "../unit.h"
#include "base/macros.h"
#include "policy/eviction.h"

#define ITEM_BYTES (UINT64_C(1) << 20)
#define PIECE_BYTES 4096U

static struct eviction *order;
static struct eviction_group *plain;
static struct eviction_item items[64];
static uint64_t now_ms;

static void set_up(void)
{
        memset(items, 0, sizeof(items));
        now_ms = 1000 * EVICTION_IDLE_MS;
        order = eviction_create(2, NULL);
        ck_assert_ptr_nonnull(order);
        plain = eviction_default_group(order);
}

static void tear_down(void)
{
        eviction_destroy(order);
}

static void add(struct eviction_group *group, unsigned disk, size_t index)
{
        eviction_add(group, disk, &items[index], ITEM_BYTES, ++now_ms);
}

static uint64_t miss_piece(uint32_t start, uint32_t length)
{
        return eviction_note_miss(plain, &(struct eviction_miss){1, start, length}, ++now_ms);
}

static bool yields(size_t index, struct eviction_group *group, uint64_t wanted_since_ms)
{
        return eviction_gives_way(&items[index],
                                  &(struct eviction_newcomer){group, wanted_since_ms, now_ms});
}

static bool yields_to_a_read(size_t index)
{
        return yields(index, plain, miss_piece(0, ITEM_BYTES));
}

START_TEST(a_newcomer_needs_three_reads_since_its_victim_had_one)
{
        add(plain, 0, 0);
        ck_assert(!yields_to_a_read(0));
        eviction_read(order, &items[0], ++now_ms);
        ck_assert(!yields_to_a_read(0));
        ck_assert(!yields_to_a_read(0));
        ck_assert(yields(0, plain, eviction_foresee_miss(order, 1, now_ms)));
        ck_assert(yields_to_a_read(0));
}
END_TEST

START_TEST(pieces_in_any_order_count_as_one_read)
{
        add(plain, 0, 0);
        for (uint32_t i = 0; i < 2 * 256; i++)
                ck_assert_uint_eq(miss_piece((i * 77 + 5) % 256 * PIECE_BYTES, PIECE_BYTES), 0);
        ck_assert(yields_to_a_read(0));
}
END_TEST

START_TEST(lower_priorities_go_first_and_never_displace_higher_ones)
{
        struct treatment treatment = {.rule_id = 1, .priority = -1};
        struct eviction_group *low = eviction_group(order, &treatment, 0);

        add(plain, 0, 0);
        add(low, 0, 1);
        ck_assert_ptr_eq(eviction_next_victim(order, 0), &items[1]);
        ck_assert(yields(1, plain, 0));
        ck_assert(!yields(0, low, EVICTION_AT_ONCE));
        treatment.priority = 1;
        ck_assert_ptr_eq(eviction_group(order, &treatment, 0), low);
        ck_assert_ptr_eq(eviction_next_victim(order, 0), &items[0]);
}
END_TEST

START_TEST(pinned_and_held_items_are_no_victims_and_released_ones_are_the_first)
{
        struct treatment treatment = {.rule_id = 1, .priority = 9, .pinned = true};

        add(eviction_group(order, &treatment, 0), 0, 0);
        add(plain, 0, 1);
        eviction_hold(order, &items[1], ++now_ms);
        ck_assert_ptr_null(eviction_next_victim(order, 0));
        ck_assert_uint_eq(eviction_pinned_bytes(order), ITEM_BYTES);

        eviction_let_go(order, &items[1], ++now_ms);
        treatment.pinned = false;
        eviction_move(eviction_group(order, &treatment, 0), &items[0], ITEM_BYTES);
        ck_assert_uint_eq(eviction_pinned_bytes(order), 0);
        ck_assert_ptr_eq(eviction_next_victim(order, 0), &items[1]);
        eviction_release(order, &items[0]);
        ck_assert_ptr_eq(eviction_next_victim(order, 0), &items[0]);
        ck_assert(yields(0, plain, 0));
}
END_TEST

START_TEST(a_quota_spans_disks_and_takes_only_its_own)
{
        struct treatment treatment = {
                .rule_id = 1, .quota_bytes = 3 * ITEM_BYTES, .user_quota_bytes = 2 * ITEM_BYTES};
        struct eviction_group *alice = eviction_group(order, &treatment, 1);
        struct eviction_group *bob = eviction_group(order, &treatment, 2);

        add(plain, 0, 0);
        add(bob, 1, 1);
        add(alice, 1, 2);
        ck_assert(!eviction_exceeds_quota(alice, ITEM_BYTES));
        add(alice, 0, 3);
        ck_assert_ptr_eq(eviction_quota_victim(alice, ITEM_BYTES), &items[2]);
        ck_assert_ptr_eq(eviction_quota_victim(bob, ITEM_BYTES), &items[1]);
        ck_assert_ptr_null(eviction_quota_victim(plain, ITEM_BYTES));
}
END_TEST

START_TEST(many_groups_leave_in_the_order_of_reading)
{
        for (uint32_t i = 0; i < ARRAY_LENGTH(items); i++)
                add(eviction_group(order, &(struct treatment){.rule_id = i % 5}, i % 7), 0, i);
        for (size_t i = 0; i < ARRAY_LENGTH(items); i++)
                eviction_read(order, &items[i * 27 % ARRAY_LENGTH(items)], ++now_ms);
        for (size_t i = 0; i < ARRAY_LENGTH(items); i++) {
                struct eviction_item *victim = eviction_next_victim(order, 0);

                ck_assert_ptr_eq(victim, &items[i * 27 % ARRAY_LENGTH(items)]);
                eviction_remove(order, victim, ITEM_BYTES);
        }
        ck_assert_ptr_null(eviction_next_victim(order, 0));
}
END_TEST

START_TEST(idle_data_gives_way_until_its_job_is_back)
{
        for (size_t i = 0; i < ARRAY_LENGTH(items); i++)
                add(plain, 0, i);
        now_ms += EVICTION_IDLE_MS;
        ck_assert(yields_to_a_read(0));
        for (size_t i = 1; i < 4; i++)
                eviction_read(order, &items[i], ++now_ms);
        ck_assert(!yields_to_a_read(0));
}
END_TEST

START_TEST(a_slow_epoch_is_not_idle)
{
        add(plain, 0, 0);
        for (unsigned i = 0; i < 100; i++)
                eviction_note_activity(plain, now_ms += EVICTION_IDLE_MS / 2);
        ck_assert(!yields_to_a_read(0));
}
END_TEST

START_TEST(an_exported_history_counts_on_and_rubbish_is_ignored)
{
        char part[256];
        char rubbish[100];
        size_t position = 0;
        uint64_t first_ms = now_ms + 1;

        miss_piece(0, 1);
        miss_piece(0, 1);

        size_t length = eviction_export_history(order, &position, part, sizeof(part));

        tear_down();
        set_up();
        memset(rubbish, 0xff, sizeof(rubbish));
        eviction_import_history(order, rubbish, sizeof(rubbish));
        eviction_import_history(order, part, length);
        now_ms += 10;
        ck_assert_uint_eq(miss_piece(0, 1), first_ms);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_checked_fixture(tests, set_up, tear_down);
        tcase_add_test(tests, a_newcomer_needs_three_reads_since_its_victim_had_one);
        tcase_add_test(tests, pieces_in_any_order_count_as_one_read);
        tcase_add_test(tests, lower_priorities_go_first_and_never_displace_higher_ones);
        tcase_add_test(tests, pinned_and_held_items_are_no_victims_and_released_ones_are_the_first);
        tcase_add_test(tests, a_quota_spans_disks_and_takes_only_its_own);
        tcase_add_test(tests, many_groups_leave_in_the_order_of_reading);
        tcase_add_test(tests, idle_data_gives_way_until_its_job_is_back);
        tcase_add_test(tests, a_slow_epoch_is_not_idle);
        tcase_add_test(tests, an_exported_history_counts_on_and_rubbish_is_ignored);
}
