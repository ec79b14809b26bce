#include "rig.h"

#include <check.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "../unit.h"
#include "base/clock.h"
#include "base/path.h"
#include "fuse/connection.h"
#include "fuse/session.h"

#define POLL_NS (10 * MILLISECOND_NS)
#define LIMIT_NS (60 * SECOND_NS)
#define VALUE_BYTES 60000

static struct rig_board *board;
static struct region *region;
static int device_fd;
static char value[VALUE_BYTES];

static int answer(bool is_held)
{
        const uint64_t first[REQUEST_NOTE_WORDS] = {1};
        const uint64_t last[REQUEST_NOTE_WORDS] = {2, 3, 4, request_unique()};
        uint64_t found[REQUEST_NOTE_WORDS];
        bool has_note = request_note_read(found), saw_interrupt = false;

        if (has_note && (!request_is_replayed() || memcmp(found, last, sizeof(last)) != 0))
                return RIG_DAMAGE;
        if (!has_note) {
                request_note_write(first);
                request_note_write(last);
        }
        board->replays += has_note;
        board->runs++;
        while (is_held && !board->gate_is_open) {
                if (!saw_interrupt && request_is_interrupted()) {
                        saw_interrupt = true;
                        board->interrupts++;
                }
                clock_sleep(POLL_NS);
        }
        return RIG_ANSWER;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
        fuse_reply_err(request, answer(strncmp(name, "held", strlen("held")) == 0));
}

static void on_setxattr(fuse_req_t request, fuse_ino_t node, const char *name, const char *bytes,
                        size_t size, int flags)
{
        int error = answer(true);
        bool is_whole = size == VALUE_BYTES && memcmp(bytes, value, size) == 0;

        fuse_reply_err(request, is_whole ? error : RIG_DAMAGE);
}

struct rig_board *rig_mount(void)
{
        const struct connection_options options = {.source = "rig", .mountpoint = unit_folder()};
        struct failure failure;

        if (geteuid() != 0 || access("/dev/fuse", W_OK) < 0 || unshare(CLONE_NEWNS) < 0) {
                puts("skipped: mounting needs root, /dev/fuse and a mount namespace");
                return NULL;
        }
        ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
        board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
                     0);
        ck_assert_ptr_ne(board, MAP_FAILED);
        for (size_t i = 0; i < VALUE_BYTES; i++)
                value[i] = (char)(i % 251);
        ck_assert_msg(region_map(region_create(), &region, &failure) == 0, "%s", failure.text);
        device_fd = connection_mount(&options, &failure);
        ck_assert_msg(device_fd >= 0, "%s", failure.text);
        ck_assert_int_eq(connection_handshake(device_fd, &options, region, &failure), 0);
        return board;
}

void rig_unmount(void)
{
        ck_assert(connection_is_open(device_fd));
        ck_assert_int_eq(connection_unmount(unit_folder(), NULL), 0);
}

/* The child ends with the test, whatever happens to that. */
static pid_t start_child(void)
{
        pid_t child = fork();

        if (child < 0)
                ck_abort_msg("cannot fork");
        if (child == 0) {
                prctl(PR_SET_PDEATHSIG, SIGKILL);
                /* Check's handler would pass it on to the whole group. */
                signal(SIGTERM, SIG_DFL);
        }
        return child;
}

static void on_end(void *context)
{
        kill(getpid(), SIGTERM);
}

pid_t rig_start_worker(void)
{
        static const struct fuse_lowlevel_ops operations = {.lookup = on_lookup,
                                                            .setxattr = on_setxattr};
        pid_t worker = start_child();
        struct session *session;
        sigset_t signals;
        int number;

        if (worker > 0)
                return worker;
        sigemptyset(&signals);
        sigaddset(&signals, SIGTERM);
        pthread_sigmask(SIG_BLOCK, &signals, NULL);
        if (session_create(region, &operations, NULL, &session, NULL) < 0 ||
            session_start(session, on_end, NULL) < 0)
                _exit(EXIT_FAILURE);
        sigwait(&signals, &number);
        board->was_idle = session_stop(session, board->gate_is_open ? LIMIT_NS : 0);
        board->stops++;
        if (board->was_idle)
                session_destroy(session);
        _exit(EXIT_SUCCESS);
}

static void on_signal(int number)
{
}

static pid_t start_caller(void)
{
        const struct sigaction without_restart = {.sa_handler = on_signal};
        pid_t caller = start_child();

        if (caller == 0) {
                /* Or it would keep the connection open, and wait for itself. */
                close(device_fd);
                sigaction(SIGUSR1, &without_restart, NULL);
        }
        return caller;
}

pid_t rig_look_up(const char *name)
{
        char path[PATH_BYTES];
        pid_t caller;

        ck_assert_int_eq(path_join(path, unit_folder(), name), 0);
        caller = start_caller();
        if (caller == 0)
                _exit(access(path, F_OK) < 0 ? errno : 0);
        return caller;
}

pid_t rig_set_large_attribute(void)
{
        pid_t caller = start_caller();

        if (caller == 0)
                _exit(setxattr(unit_folder(), "user.large", value, VALUE_BYTES, 0) < 0 ? errno : 0);
        return caller;
}

void rig_await(const atomic_uint *count, unsigned least)
{
        int64_t deadline_ns = clock_monotonic_ns() + LIMIT_NS;

        while (*count < least && clock_monotonic_ns() < deadline_ns)
                clock_sleep(POLL_NS);
        ck_assert_uint_ge(*count, least);
}

int rig_outcome(pid_t child)
{
        int status;

        ck_assert_int_eq(waitpid(child, &status, 0), child);
        return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

void rig_kill(pid_t child)
{
        ck_assert_int_eq(kill(child, SIGKILL), 0);
        ck_assert_int_eq(rig_outcome(child), -SIGKILL);
}
