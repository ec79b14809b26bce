#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "../unit.h"
#include "fuse/region.h"
#include "rig.h"

#define HELD_CALLERS 40

static struct rig_board *board;
static pid_t worker;

static bool begin(void)
{
        board = rig_mount();
        if (board)
                worker = rig_start_worker();
        return board != NULL;
}

/* Every test also shows that an unmount ends the session, with no thread left. */
static void finish(void)
{
        board->gate_is_open = true;
        rig_unmount();
        ck_assert_int_eq(rig_outcome(worker), 0);
        ck_assert(board->was_idle);
}

static pid_t hold_caller(void)
{
        unsigned runs = board->runs;
        pid_t caller = rig_look_up("held");

        rig_await(&board->runs, runs + 1);
        return caller;
}

static pid_t hold_signalled_caller(void)
{
        pid_t caller = hold_caller();

        kill(caller, SIGUSR1);
        rig_await(&board->interrupts, 1);
        return caller;
}

static void replace_worker(void)
{
        rig_kill(worker);
        worker = rig_start_worker();
}

static void expect_answer(pid_t caller)
{
        board->gate_is_open = true;
        ck_assert_int_eq(rig_outcome(caller), RIG_ANSWER);
}

START_TEST(waiting_requests_are_replayed_together_and_hold_up_no_other)
{
        pid_t callers[HELD_CALLERS];

        if (!begin())
                return;
        for (unsigned i = 0; i < HELD_CALLERS; i++) {
                char name[16];

                snprintf(name, sizeof(name), "held-%u", i);
                callers[i] = rig_look_up(name);
        }
        rig_await(&board->runs, HELD_CALLERS);
        ck_assert_int_eq(rig_outcome(rig_look_up("free")), RIG_ANSWER);
        for (unsigned round = 1; round <= 2; round++) {
                replace_worker();
                rig_await(&board->replays, round * HELD_CALLERS);
                ck_assert_int_eq(rig_outcome(rig_look_up("free")), RIG_ANSWER);
        }
        for (unsigned i = 0; i < HELD_CALLERS; i++)
                expect_answer(callers[i]);
        finish();
        ck_assert_uint_eq(board->replays, 2 * HELD_CALLERS);
}
END_TEST

START_TEST(a_large_request_is_replayed_whole)
{
        pid_t caller;

        if (!begin())
                return;
        caller = rig_set_large_attribute();
        rig_await(&board->runs, 1);
        replace_worker();
        expect_answer(caller);
        finish();
        ck_assert_uint_eq(board->replays, 1);
}
END_TEST

START_TEST(a_killed_caller_is_let_go_and_its_request_never_runs_again)
{
        if (!begin())
                return;
        rig_kill(hold_caller());
        replace_worker();
        ck_assert_int_eq(rig_outcome(rig_look_up("free")), RIG_ANSWER);
        finish();
        ck_assert_uint_eq(board->replays, 0);
}
END_TEST

START_TEST(a_fatal_signal_after_a_handled_one_lets_the_caller_go)
{
        pid_t caller;

        if (!begin())
                return;
        caller = hold_signalled_caller();
        kill(caller, SIGTERM);
        /* Which of the two it takes first is the kernel's choice. */
        ck_assert_int_ne(rig_outcome(caller), RIG_ANSWER);
        finish();
}
END_TEST

START_TEST(a_handled_signal_is_seen_by_each_worker_and_fails_nothing)
{
        pid_t caller;

        if (!begin())
                return;
        caller = hold_signalled_caller();
        replace_worker();
        rig_await(&board->interrupts, 2);

        /* Once this one is let go, the watchdog has also looked at the first. */
        pid_t witness = rig_look_up("held-witness");
        rig_await(&board->runs, 3);
        rig_kill(witness);
        expect_answer(caller);
        finish();
}
END_TEST

START_TEST(a_stop_loses_no_request)
{
        pid_t running, late;

        if (!begin())
                return;
        running = hold_caller();
        kill(worker, SIGTERM);
        rig_await(&board->stops, 1);
        ck_assert(!board->was_idle);
        late = rig_look_up("late");
        ck_assert_int_eq(rig_outcome(worker), 0);
        worker = rig_start_worker();
        expect_answer(running);
        expect_answer(late);
        finish();
        ck_assert_uint_eq(board->replays, 1);
}
END_TEST

START_TEST(a_region_of_another_format_is_refused)
{
        const uint64_t version = REGION_VERSION + 1;
        int fd = region_create();
        struct failure failure;
        struct region *region;

        ck_assert_int_eq(pwrite(fd, &version, sizeof(version), sizeof(uint64_t)), sizeof(version));
        ck_assert_int_eq(region_map(fd, &region, &failure), -EPROTO);
        close(fd);
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, waiting_requests_are_replayed_together_and_hold_up_no_other);
        tcase_add_test(tests, a_large_request_is_replayed_whole);
        tcase_add_test(tests, a_killed_caller_is_let_go_and_its_request_never_runs_again);
        tcase_add_test(tests, a_fatal_signal_after_a_handled_one_lets_the_caller_go);
        tcase_add_test(tests, a_handled_signal_is_seen_by_each_worker_and_fails_nothing);
        tcase_add_test(tests, a_stop_loses_no_request);
        tcase_add_test(tests, a_region_of_another_format_is_refused);
}
