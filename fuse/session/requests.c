#include "requests.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "blame.h"
#include "fuse/process.h"

#define UNIQUE_STEP 2 /* between the numbers of two requests */
#define ADMISSIONS_AWAITED 16
#define ADMISSION_PATIENCE_NS (250 * MILLISECOND_NS)
#define RELEASE_PATIENCE_NS (5 * SECOND_NS)
#define AWAIT_PAUSE_NS (MILLISECOND_NS / 10)
#define RUNNER_PAUSE_NS (5 * MILLISECOND_NS)
/* One more than it takes to suspend the cache, so that a request is also tried without it. */
#define MAX_CRASHES 4

static _Thread_local struct {
        struct requests *requests;
        unsigned slot;
        uint64_t runner; /* this thread, as a slot's history names it */
} running;

static _Atomic uint64_t *recent_place(struct requests *requests, uint64_t unique)
{
        return &requests->recent[unique / UNIQUE_STEP % RECENT_REQUESTS];
}

void requests_admit(struct requests *requests, unsigned slot, bool is_replayed)
{
        const struct fuse_in_header *header = slot_request(&requests->slots, slot);
        struct request *request = &requests->by_slot[slot];

        request->is_replayed = is_replayed;
        atomic_store_explicit(&request->caller, (pid_t)header->pid, memory_order_release);
        atomic_store_explicit(&request->opcode, header->opcode, memory_order_release);
        atomic_store_explicit(&request->unique, header->unique, memory_order_release);
        if (header->opcode != FUSE_INTERRUPT)
                atomic_store_explicit(recent_place(requests, header->unique), header->unique,
                                      memory_order_release);
}

static void interrupt(struct requests *requests, const struct fuse_in_header *header)
{
        uint64_t unique = ((const struct fuse_interrupt_in *)(header + 1))->unique;

        for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
                if (requests->by_slot[slot].unique == unique) {
                        requests->by_slot[slot].interrupted_unique = unique;
                        return;
                }
        }
        /* It has ended, or the thread that read it has yet to admit it. The kernel knows which. */
        clock_sleep(MILLISECOND_NS);
        protocol_repeat_interrupt(requests->device_fd, unique);
}

static void dispatch(struct requests *requests, struct fuse_in_header *header)
{
        struct fuse_buf buffer = {.mem = header, .size = header->len};
        uint64_t copy[32];

        /* libfuse edits a SETATTR in place, and a later worker must find it as it came. */
        if (header->opcode == FUSE_SETATTR && header->len <= sizeof(copy))
                buffer.mem = memcpy(copy, header, header->len);
        fuse_session_process_buf(requests->libfuse, &buffer);
}

static bool only_looks(uint32_t opcode)
{
        return opcode == FUSE_READ || opcode == FUSE_LOOKUP || opcode == FUSE_GETATTR;
}

/* A killed thread may still be inside its call on the source. Until it is out, nobody can tell
 * whether its change is made, and it could land on top of a later one. */
static void await_end(uint64_t runner)
{
        while (runner != 0 && tgkill((pid_t)(runner >> 32), (pid_t)(uint32_t)runner, 0) == 0)
                clock_sleep(RUNNER_PAUSE_NS);
}

static void attempt(struct requests *requests, struct fuse_in_header *header,
                    struct slot_history *history)
{
        if (history->crash_count >= MAX_CRASHES) {
                log_error("a request of process %u (FUSE opcode %u) has crashed %d workers, and "
                          "fails with EIO; please report this",
                          header->pid, header->opcode, MAX_CRASHES);
                protocol_send(requests->device_fd, header->unique, -EIO, NULL, 0);
                return;
        }
        if (!only_looks(header->opcode))
                await_end(history->runner);
        if (running.runner == 0)
                running.runner = (uint64_t)getpid() << 32 | (uint32_t)gettid();
        atomic_store_explicit(&history->runner, running.runner, memory_order_release);
        blame_direct(&history->crash_count);
        dispatch(requests, header);
        blame_direct(NULL);
}

void requests_run(struct requests *requests, unsigned slot)
{
        struct fuse_in_header *header = slot_request(&requests->slots, slot);

        running.requests = requests;
        running.slot = slot;
        if (header->opcode == FUSE_INTERRUPT)
                interrupt(requests, header);
        else
                attempt(requests, header, slot_history(&requests->slots, slot));
        running.requests = NULL;
        atomic_store_explicit(&requests->by_slot[slot].unique, 0, memory_order_release);
        slot_clear(&requests->slots, slot);
}

/* This does not wait for an INTERRUPT: the kernel sends only one, perhaps for a harmless signal,
 * and none for direct I/O. */
void requests_release_killed(struct requests *requests)
{
        for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
                struct request *request = &requests->by_slot[slot];
                uint64_t unique = request->unique;
                pid_t caller = request->caller;
                bool is_old = unique != 0 && unique == request->watched_unique;
                struct process_status status;

                request->watched_unique = unique;
                /* If the caller is already that of a later request, this one is answered, and the
                 * kernel ignores a second answer. */
                if (is_old && caller != 0 && process_status_read(caller, &status) == 0 &&
                    status.is_doomed)
                        protocol_send(requests->device_fd, unique, -EINTR, NULL, 0);
        }
}

uint64_t request_unique(void)
{
        return running.requests ? running.requests->by_slot[running.slot].unique : 0;
}

bool request_is_replayed(void)
{
        return running.requests && running.requests->by_slot[running.slot].is_replayed;
}

bool request_is_interrupted(void)
{
        return running.requests &&
               running.requests->by_slot[running.slot].interrupted_unique == request_unique();
}

/* A thread that has read an earlier request may not have admitted it yet. A number can also be
 * missing for good: an earlier worker had it, or its caller was killed before it was read. */
static void await_admissions(struct requests *requests, uint64_t own)
{
        int64_t deadline_ns = clock_monotonic_ns() + ADMISSION_PATIENCE_NS;

        for (uint64_t i = 1; i <= ADMISSIONS_AWAITED && own > (i + 1) * UNIQUE_STEP; i++) {
                uint64_t unique = own - i * UNIQUE_STEP;
                _Atomic uint64_t *place = recent_place(requests, unique);

                while (*place < unique) {
                        if (clock_monotonic_ns() >= deadline_ns)
                                *place = unique;
                        else
                                clock_sleep(AWAIT_PAUSE_NS);
                }
        }
}

void request_await_releases(void)
{
        struct requests *requests = running.requests;
        uint64_t own = request_unique();

        if (!requests)
                return;
        await_admissions(requests, own);

        int64_t deadline_ns = clock_monotonic_ns() + RELEASE_PATIENCE_NS;
        for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
                struct request *request = &requests->by_slot[slot];
                uint64_t unique = request->unique;

                while (unique && unique < own && request->opcode == FUSE_RELEASE &&
                       request->unique == unique && clock_monotonic_ns() < deadline_ns)
                        clock_sleep(AWAIT_PAUSE_NS);
        }
}

void request_note_write(const uint64_t words[REQUEST_NOTE_WORDS])
{
        if (running.requests)
                slot_note_write(&running.requests->slots, running.slot, words);
}

bool request_note_read(uint64_t words[REQUEST_NOTE_WORDS])
{
        return running.requests && slot_note_read(&running.requests->slots, running.slot, words);
}
