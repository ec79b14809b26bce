/* C1: below the limit on threads, one thread reads or is on its way to, whatever the others wait
 *     for. During a streak the watchdog sees to that, within milliseconds.
 * C2: few threads read at once, since the kernel wakes its readers in turn and each holds a large
 *     slot. The others rest, the latest is woken first, and one that has rested long ends.
 * C3: no thread reads while a replay is unclaimed, so the slots never run out.
 * C4: a request that was read is run, even after a stop. */
#include "crew.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/queue.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/pool.h"
#include "blame.h"
#include "fuse/connection.h"
#include "streak.h"

#define MAX_THREADS SLOTS_OF_A_SIZE
#define MIN_READER_LIMIT 6
#define MAX_READER_LIMIT 16
#define REST_NS (5 * SECOND_NS)
#define WATCH_INTERVAL_NS (250 * MILLISECOND_NS)
#define RETRY_INTERVAL_NS (5 * MILLISECOND_NS)
/* Gets a thread out of its read. */
#define STOP_SIGNAL (SIGRTMAX - 2)

struct member {
        pthread_t thread;
        pthread_cond_t woken;
        bool is_resting;
        LIST_ENTRY(member) link; /* among the reading or the resting */
};

struct crew {
        struct requests requests;
        unsigned reader_limit;
        void (*ended)(void *context);
        void *context;
        pthread_t watchdog;
        bool has_watchdog;

        pthread_mutex_t mutex; /* Guards the rest, and which slots are taken. */
        pthread_cond_t changed;
        LIST_HEAD(, member) reading;
        LIST_HEAD(, member) resting;
        unsigned thread_count;
        unsigned reader_count;
        unsigned coming_count; /* Started or woken, and not yet at work. */
        unsigned running_count;
        struct streak streak;
        unsigned replays[SLOT_COUNT];
        unsigned replay_count;
        bool is_stopping;
        bool has_ended;
        pthread_t last_gone; /* The next thread to end joins it. */
        bool has_last_gone;
        bool is_abandoned; /* A stop gave up waiting, so nobody will join those that are left. */
};

static void *serve(void *argument);

static void wake(struct crew *crew, struct member *member)
{
        LIST_REMOVE(member, link);
        member->is_resting = false;
        crew->coming_count++;
        pthread_cond_signal(&member->woken);
}

/* Keeps C1, and gives each replay a thread. The watchdog tries again after a failure. */
static int reinforce(struct crew *crew)
{
        while (!crew->is_stopping &&
               crew->reader_count + crew->coming_count <= crew->replay_count) {
                pthread_t thread;
                int result;

                if (!LIST_EMPTY(&crew->resting)) {
                        wake(crew, LIST_FIRST(&crew->resting));
                        continue;
                }
                if (crew->thread_count == MAX_THREADS)
                        break;
                result = thread_start(&thread, "requests", serve, crew);
                if (result < 0)
                        return result;
                crew->thread_count++;
                crew->coming_count++;
        }
        return 0;
}

static void begin_stop(struct crew *crew)
{
        crew->is_stopping = true;
        while (!LIST_EMPTY(&crew->resting))
                wake(crew, LIST_FIRST(&crew->resting));
        pthread_cond_broadcast(&crew->changed);
}

/* Call it without the lock. */
static void report_end(struct crew *crew)
{
        bool is_first;

        pthread_mutex_lock(&crew->mutex);
        is_first = !crew->has_ended;
        crew->has_ended = true;
        begin_stop(crew);
        pthread_mutex_unlock(&crew->mutex);
        if (is_first)
                crew->ended(crew->context);
}

static void mask_stop_signal(int how)
{
        sigset_t signals;

        sigemptyset(&signals);
        sigaddset(&signals, STOP_SIGNAL);
        pthread_sigmask(how, &signals, NULL);
}

/* Returns whether a request came while it polled: neither before, nor too late. */
static bool poll_for_request(int device_fd)
{
        int64_t deadline_ns = clock_monotonic_ns() + STREAK_POLL_NS;
        struct pollfd device = {.fd = device_fd, .events = POLLIN};

        if (poll(&device, 1, 0) != 0)
                return false;
        while (clock_monotonic_ns() < deadline_ns)
                if (poll(&device, 1, 0) != 0)
                        return true;
        return false;
}

/* Returns the slot in which the request then lies, or -1 if none came. */
static int receive(struct crew *crew, unsigned large, unsigned small)
{
        struct slots *slots = &crew->requests.slots;
        ssize_t length;

        slot_prepare(slots, large);
        length = read(crew->requests.device_fd, slot_request(slots, large), SLOT_LARGE_BYTES);
        if (length > (ssize_t)SLOT_SMALL_BYTES)
                return (int)large;
        if (length >= (ssize_t)sizeof(struct fuse_in_header)) {
                slot_move(slots, large, small);
                return (int)small;
        }
        if (errno == ENODEV || errno == ECONNABORTED)
                report_end(crew);
        else if (errno != EINTR && errno != ENOENT)
                clock_sleep(RETRY_INTERVAL_NS);
        slot_clear(slots, large);
        return -1;
}

/* This and the next two are entered and left with the lock, and drop it meanwhile. */
static void run(struct crew *crew, unsigned slot)
{
        crew->running_count++;
        pthread_mutex_unlock(&crew->mutex);
        requests_run(&crew->requests, slot);
        pthread_mutex_lock(&crew->mutex);
        crew->running_count--;
        slots_give(&crew->requests.slots, slot);
}

static void read_and_run(struct crew *crew, struct member *self)
{
        struct slots *slots = &crew->requests.slots;
        unsigned large = slots_take(slots, SLOT_LARGE), small = slots_take(slots, SLOT_SMALL);
        bool polls = streak_is_on(&crew->streak), is_alone;
        int slot;

        LIST_INSERT_HEAD(&crew->reading, self, link);
        crew->reader_count++;
        pthread_mutex_unlock(&crew->mutex);
        is_alone = !polls || poll_for_request(crew->requests.device_fd);
        slot = receive(crew, large, small);
        if (slot >= 0)
                requests_admit(&crew->requests, (unsigned)slot, false);
        pthread_mutex_lock(&crew->mutex);
        LIST_REMOVE(self, link);
        crew->reader_count--;

        if (slot != (int)large)
                slots_give(slots, large);
        if (slot != (int)small)
                slots_give(slots, small);
        /* A signal that is still on its way must not break a call of the operation. */
        if (crew->is_stopping)
                mask_stop_signal(SIG_BLOCK);
        if (slot < 0)
                return;

        bool was_on = streak_is_on(&crew->streak);
        streak_note(&crew->streak, slot_request(slots, (unsigned)slot),
                    is_alone && crew->running_count == 0, clock_monotonic_ns());
        if (!streak_is_on(&crew->streak))
                reinforce(crew);
        else if (!was_on)
                pthread_cond_broadcast(&crew->changed);
        run(crew, (unsigned)slot);
}

/* Returns false if nobody needed the thread. */
static bool rest(struct crew *crew, struct member *self)
{
        int64_t deadline_ns = clock_monotonic_ns() + REST_NS;

        self->is_resting = true;
        LIST_INSERT_HEAD(&crew->resting, self, link);
        while (self->is_resting && clock_condition_wait(&self->woken, &crew->mutex, deadline_ns))
                continue;
        if (self->is_resting) {
                LIST_REMOVE(self, link);
                return false;
        }
        crew->coming_count--;
        return true;
}

static void *serve(void *argument)
{
        struct crew *crew = argument;
        struct member self = {.thread = pthread_self()};
        struct blame_stack blame_stack;
        pthread_t previous;
        bool has_previous;

        blame_enter_thread(&blame_stack);
        clock_condition_init(&self.woken);
        mask_stop_signal(SIG_UNBLOCK);
        pthread_mutex_lock(&crew->mutex);
        crew->coming_count--;
        while (!crew->is_stopping) {
                if (crew->replay_count > 0)
                        run(crew, crew->replays[--crew->replay_count]);
                else if (crew->reader_count <
                         (streak_is_on(&crew->streak) ? 1 : crew->reader_limit))
                        read_and_run(crew, &self);
                else if (!rest(crew, &self))
                        break;
        }
        slots_shrink(&crew->requests.slots, SLOT_SMALL);
        slots_shrink(&crew->requests.slots, SLOT_LARGE);
        previous = crew->last_gone;
        has_previous = crew->has_last_gone;
        crew->last_gone = self.thread;
        crew->has_last_gone = !crew->is_abandoned;
        if (crew->is_abandoned)
                pthread_detach(self.thread);
        if (--crew->thread_count == 0)
                pthread_cond_broadcast(&crew->changed);
        pthread_mutex_unlock(&crew->mutex);

        blame_leave_thread(&blame_stack);
        pthread_cond_destroy(&self.woken);
        if (has_previous)
                pthread_join(previous, NULL);
        return NULL;
}

/* Returns false once the crew stops. */
static bool await_round(struct crew *crew)
{
        int64_t deadline_ns = clock_monotonic_ns() + WATCH_INTERVAL_NS;
        AUTO_LOCK(&crew->mutex);

        for (int64_t now_ns; !crew->is_stopping && (now_ns = clock_monotonic_ns()) < deadline_ns;) {
                streak_check(&crew->streak, now_ns);
                if (!streak_is_on(&crew->streak))
                        reinforce(crew);
                clock_condition_wait(&crew->changed, &crew->mutex,
                                     streak_is_on(&crew->streak) ? now_ns + STREAK_CHECK_NS
                                                                 : deadline_ns);
        }
        return !crew->is_stopping;
}

static void *watch(void *argument)
{
        struct crew *crew = argument;

        while (await_round(crew)) {
                requests_release_killed(&crew->requests);
                /* With every thread stuck on the source, no read would tell. */
                if (!connection_is_open(crew->requests.device_fd))
                        report_end(crew);
        }
        return NULL;
}

struct crew *crew_create(struct region *region, int device_fd, struct fuse_session *libfuse)
{
        struct crew *crew = aligned_alloc(_Alignof(struct crew), sizeof(*crew));
        long processors = sysconf(_SC_NPROCESSORS_ONLN);

        if (!crew)
                return NULL;
        memset(crew, 0, sizeof(*crew));
        crew->reader_limit = MAX(MIN_READER_LIMIT, MIN(processors, MAX_READER_LIMIT));
        crew->requests.device_fd = device_fd;
        crew->requests.libfuse = libfuse;
        pthread_mutex_init(&crew->mutex, NULL);
        clock_condition_init(&crew->changed);
        crew->replay_count = slots_adopt(&crew->requests.slots, region, device_fd, crew->replays);
        for (unsigned i = 0; i < crew->replay_count; i++)
                requests_admit(&crew->requests, crew->replays[i], true);
        return crew;
}

static void ignore_signal(int number)
{
}

int crew_start(struct crew *crew, void (*ended)(void *context), void *context)
{
        const struct sigaction without_restart = {.sa_handler = ignore_signal};
        AUTO_LOCK(&crew->mutex);
        int result;

        crew->ended = ended;
        crew->context = context;
        blame_install();
        sigaction(STOP_SIGNAL, &without_restart, NULL);
        result = thread_start(&crew->watchdog, "watchdog", watch, crew);
        if (result < 0)
                return result;
        crew->has_watchdog = true;
        if (crew->replay_count > 0)
                log_info("taking up %u unanswered requests", crew->replay_count);
        result = reinforce(crew);
        return crew->thread_count > 0 ? 0 : result;
}

static bool await_threads(struct crew *crew, int64_t patience_ns)
{
        int64_t start_ns = clock_monotonic_ns();
        AUTO_LOCK(&crew->mutex);

        begin_stop(crew);
        while (crew->reader_count > 0 ||
               (crew->thread_count > 0 && clock_monotonic_ns() - start_ns < patience_ns)) {
                /* Again and again, since a signal may land just before the read begins. */
                for (struct member *reader = LIST_FIRST(&crew->reading); reader;
                     reader = LIST_NEXT(reader, link))
                        pthread_kill(reader->thread, STOP_SIGNAL);
                clock_condition_wait(&crew->changed, &crew->mutex,
                                     clock_monotonic_ns() + RETRY_INTERVAL_NS);
        }
        /* It needs the lock no more. */
        if (crew->has_last_gone)
                pthread_join(crew->last_gone, NULL);
        crew->has_last_gone = false;
        crew->is_abandoned = crew->thread_count > 0;
        return !crew->is_abandoned;
}

bool crew_stop(struct crew *crew, int64_t patience_ns)
{
        bool is_idle = await_threads(crew, patience_ns);

        if (crew->has_watchdog)
                pthread_join(crew->watchdog, NULL);
        crew->has_watchdog = false;
        return is_idle;
}

void crew_destroy(struct crew *crew)
{
        if (!crew)
                return;
        pthread_cond_destroy(&crew->changed);
        pthread_mutex_destroy(&crew->mutex);
        free(crew);
}
