#include "vanished.h"

#include <stdio.h>
#include <sys/syscall.h>

/* For a caller to fall asleep in its system call, and for its second try to come. */
#define PATIENCE_NS (5 * SECOND_NS)
#define PAUSE_MICROSECONDS 200

enum intent {
        INTENT_UNKNOWN,
        INTENT_OPEN,
        INTENT_CREATE,
};

/* The text is the call's number and then its arguments, or "running". */
static bool read_system_call(pid_t tid, char *text, size_t size)
{
        int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
        char path[64];

        (void)snprintf(path, sizeof(path), "/proc/%d/syscall", tid);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        while (fd >= 0 && clock_monotonic_ns() < deadline_ns) {
                ssize_t length = pread(fd, text, size - 1, 0);
                if (length <= 0)
                        break;
                text[length] = '\0';
                if (text[0] != 'r')
                        return true;
                usleep(PAUSE_MICROSECONDS);
        }
        return false;
}

static enum intent find_intent(pid_t tid)
{
        unsigned long words[4];
        char text[256];
        char *rest = text;

        if (!tid || !read_system_call(tid, text, sizeof(text)))
                return INTENT_UNKNOWN;
        for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
                words[i] = strtoul(rest, &rest, 0);
        if (words[0] == SYS_openat)
                return words[3] & O_CREAT ? INTENT_CREATE : INTENT_OPEN;
#ifdef SYS_open
        if (words[0] == SYS_open)
                return words[2] & O_CREAT ? INTENT_CREATE : INTENT_OPEN;
#endif
        return INTENT_UNKNOWN;
}

static struct creator *creator_of(struct call *call)
{
        return &call->filesystem->creators[(size_t)call->caller.tid % CREATOR_COUNT];
}

int vanished_answer(struct call *call)
{
        enum intent intent = find_intent(call->caller.tid);

        if (intent == INTENT_CREATE) {
                creator_of(call)->deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
                creator_of(call)->tid = call->caller.tid;
        }
        return intent == INTENT_OPEN ? -ENOENT : -ESTALE;
}

bool vanished_awaits_create(struct call *call)
{
        struct creator *creator = creator_of(call);

        return call->caller.tid && creator->tid == call->caller.tid &&
               clock_monotonic_ns() < creator->deadline_ns;
}

void vanished_end(struct call *call)
{
        pid_t tid = call->caller.tid;

        if (creator_of(call)->tid == tid)
                atomic_compare_exchange_strong(&creator_of(call)->tid, &tid, 0);
}
