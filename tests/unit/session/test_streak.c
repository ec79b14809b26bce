#include "../../../fuse/session/streak.h"
#include "../unit.h"
#include "base/macros.h"

#define STEP_NS (MILLISECOND_NS / 10)

static struct streak streak;
static int64_t now_ns;

static bool after(unsigned count, uint32_t opcode, uint32_t size, bool is_alone, int64_t step_ns)
{
        const struct {
                struct fuse_in_header header;
                struct fuse_read_in read;
        } request = {{.opcode = opcode}, {.size = size}};

        for (unsigned i = 0; i < count; i++) {
                now_ns += step_ns;
                streak_note(&streak, &request.header, is_alone, now_ns);
        }
        return streak_is_on(&streak);
}

static bool after_reads(unsigned count, bool is_alone)
{
        return after(count, FUSE_READ, 4 * KIB, is_alone, STEP_NS);
}

START_TEST(only_small_lone_quick_reads_make_a_streak)
{
        ck_assert(!after(100, FUSE_READ, MIB, true, STEP_NS));
        ck_assert(!after(100, FUSE_READ, 4 * KIB, true, MILLISECOND_NS));
        ck_assert(!after_reads(100, false));
        ck_assert(after_reads(100, true));
        ck_assert(!after(1, FUSE_OPEN, 0, true, STEP_NS));
}
END_TEST

START_TEST(a_second_caller_ends_a_streak_and_a_stray_delay_does_not)
{
        ck_assert(after_reads(100, true));
        ck_assert(after_reads(1, false));
        ck_assert(!after_reads(4, false));
}
END_TEST

START_TEST(a_streak_that_stands_still_ends)
{
        ck_assert(after_reads(100, true));
        streak_check(&streak, now_ns + STEP_NS);
        ck_assert(streak_is_on(&streak));
        streak_check(&streak, now_ns + STREAK_CHECK_NS);
        ck_assert(!streak_is_on(&streak));
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, only_small_lone_quick_reads_make_a_streak);
        tcase_add_test(tests, a_second_caller_ends_a_streak_and_a_stray_delay_does_not);
        tcase_add_test(tests, a_streak_that_stands_still_ends);
}
