/* A second thread talks to the daemon, so keys and signals work while that does not answer. */
#include "top_live.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json_name.h"
#include "base/log.h"
#include "top_report.h"
#include "top_view.h"

#define LATE_NS (2 * SECOND_NS)
#define REDRAW_MILLISECONDS 1000

struct live {
        const struct top_plan *plan;
        struct screen screen;
        int news_fd, signal_fd;
        int held_fd;   /* Takes complaints, which the alternate screen would swallow. */
        int stderr_fd; /* the real one */

        pthread_mutex_t mutex; /* for the rest */
        json_t *report;
        int64_t report_ns;
        struct top_history history;
        bool has_ended;
        enum exit_code code;
};

static void *keep_sampling(void *context)
{
        struct live *live = context;
        AUTO_JSON json_t *sample = NULL;

        for (uint64_t intervals = 0;; intervals++) {
                json_t *report = NULL;
                enum exit_code code = top_report_take(&live->plan->location, &sample, &report);
                bool is_last = code != EXIT_DONE || (intervals && intervals == live->plan->count);

                pthread_mutex_lock(&live->mutex);
                if (report) {
                        json_decref(live->report);
                        live->report = report;
                        live->report_ns = clock_monotonic_ns();
                        top_history_add(&live->history, report);
                }
                live->code = code;
                live->has_ended = is_last;
                pthread_mutex_unlock(&live->mutex);
                eventfd_write(live->news_fd, 1);
                if (is_last)
                        return NULL;
                clock_sleep(live->plan->interval_ns);
        }
}

/* Returns false after the last picture. */
static bool draw(struct live *live)
{
        AUTO_LOCK(&live->mutex);
        bool is_late = clock_monotonic_ns() - live->report_ns > live->plan->interval_ns + LATE_NS;

        top_view_draw(&live->screen, live->plan->location.mount->mountpoint, live->report,
                      &live->history, is_late);
        return !live->has_ended && !ferror(stdout);
}

/* Both return false if it is time to quit. */

static bool take_signal(struct live *live)
{
        struct signalfd_siginfo signal;

        if (read(live->signal_fd, &signal, sizeof(signal)) != sizeof(signal))
                return false;
        if (signal.ssi_signo != SIGTSTP)
                return signal.ssi_signo == SIGWINCH;
        screen_leave(&live->screen);
        (void)raise(SIGSTOP);
        screen_take(&live->screen);
        return true;
}

static bool take_key(void)
{
        char key;

        return read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
}

static bool await_event(struct live *live)
{
        struct pollfd events[] = {
                {.fd = live->news_fd, .events = POLLIN},
                {.fd = live->signal_fd, .events = POLLIN},
                {.fd = live->screen.has_keys ? STDIN_FILENO : -1, .events = POLLIN},
        };
        eventfd_t news;

        if (poll(events, ARRAY_LENGTH(events), REDRAW_MILLISECONDS) < 0)
                return errno == EINTR;
        if (events[0].revents)
                eventfd_read(live->news_fd, &news);
        return (!events[1].revents || take_signal(live)) && (!events[2].revents || take_key());
}

static int start(struct live *live)
{
        static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
        pthread_t sampler;
        sigset_t signals;

        sigemptyset(&signals);
        for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++)
                sigaddset(&signals, numbers[i]);
        pthread_sigmask(SIG_BLOCK, &signals, NULL);
        live->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
        live->news_fd = eventfd(0, EFD_CLOEXEC);
        live->held_fd = memfd_create("complaints", MFD_CLOEXEC);
        live->stderr_fd = dup(STDERR_FILENO);
        if (live->signal_fd < 0 || live->news_fd < 0 || live->held_fd < 0 || live->stderr_fd < 0 ||
            dup2(live->held_fd, STDERR_FILENO) < 0)
                return -errno;

        int error = pthread_create(&sampler, NULL, keep_sampling, live);
        if (error)
                dup2(live->stderr_fd, STDERR_FILENO);
        else
                pthread_detach(sampler);
        return -error;
}

enum exit_code top_live_run(const struct top_plan *plan)
{
        static char picture[64 * KIB];
        struct live live = {.plan = plan, .mutex = PTHREAD_MUTEX_INITIALIZER};
        char complaint[2 * PATH_BYTES];
        int error = start(&live);

        if (error < 0)
                return complain(
                        EXIT_FAILED,
                        "cannot start the live view: %s; pipe it through cat for plain lines",
                        error_text(error));
        /* One write for each picture, so that it does not flicker. */
        setvbuf(stdout, picture, _IOFBF, sizeof(picture));
        screen_take(&live.screen);
        while (draw(&live) && await_event(&live))
                continue;
        screen_leave(&live.screen);

        pthread_mutex_lock(&live.mutex);
        /* The picture has gone with the alternate screen. */
        if (live.has_ended && live.code == EXIT_DONE) {
                top_view_print_heading();
                top_view_print_line(live.report);
                fflush(stdout);
        }
        ssize_t length = pread(live.held_fd, complaint, sizeof(complaint), 0);
        dprintf(live.stderr_fd, "%.*s", (int)MAX(length, 0), complaint);
        _exit((int)live.code);
}
