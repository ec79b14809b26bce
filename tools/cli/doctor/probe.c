#include "probe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"

#define ANSWER_BYTES (256 * KIB)
#define COMPLAINT_PREFIX "emberfs: "

static _Noreturn void be_child(probe_look *look, const void *subject, int fd)
{
        const json_t *answer;

        for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
                dup2(fd, stream);
        answer = look(subject);
        _exit(!answer || json_dumpfd(answer, fd, JSON_COMPACT | JSON_ENCODE_ANY) < 0);
}

struct probe probe_start(probe_look *look, const void *subject)
{
        struct probe probe;
        int ends[2];

        if (pipe2(ends, O_CLOEXEC) < 0)
                return (struct probe){.child = -errno, .fd = -1};
        probe = (struct probe){.child = fork(), .fd = ends[0]};
        if (probe.child == 0)
                be_child(look, subject, ends[1]);
        if (probe.child < 0)
                probe.child = -errno;
        close(ends[1]);
        return probe;
}

static int read_to_end(int fd, int64_t deadline_ns, char text[ANSWER_BYTES])
{
        for (size_t used = 0; used < ANSWER_BYTES - 1;) {
                int64_t left_ns = MAX(deadline_ns - clock_monotonic_ns(), 0);
                struct timespec patience = clock_timespec(left_ns);
                ssize_t count = ppoll(&(struct pollfd){fd, POLLIN, 0}, 1, &patience, NULL);

                if (count == 0)
                        return -ETIMEDOUT;
                if (count > 0)
                        count = read(fd, text + used, ANSWER_BYTES - 1 - used);
                if (count == 0)
                        return 0;
                if (count < 0 && errno != EINTR)
                        return -errno;
                used += (size_t)MAX(count, 0);
        }
        return -EMSGSIZE;
}

int probe_finish(struct probe probe, int64_t deadline_ns, json_t **answer, struct failure *failure)
{
        AUTO_CLOSE int fd = probe.fd;
        AUTO_FREE char *text = calloc(1, ANSWER_BYTES);
        const char *complaint = text;
        int error;

        if (probe.child < 0)
                return failure_set(failure, probe.child, "cannot start a process: %s",
                                   error_text(probe.child));
        error = text ? read_to_end(fd, deadline_ns, text) : -ENOMEM;
        if (error < 0) {
                kill(probe.child, SIGKILL);
                return failure_set(failure, error, "no answer %s",
                                   error == -ETIMEDOUT ? "in time" : "could be read");
        }
        waitpid(probe.child, NULL, 0);
        *answer = json_loads(text, JSON_DECODE_ANY, NULL);
        if (*answer)
                return 0;
        if (strncmp(complaint, COMPLAINT_PREFIX, strlen(COMPLAINT_PREFIX)) == 0)
                complaint += strlen(COMPLAINT_PREFIX);
        return failure_set(failure, -EBADMSG, "%.*s", (int)strcspn(complaint, "\n"),
                           *complaint ? complaint : "the check ended without an answer");
}
