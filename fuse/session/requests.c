#include "requests.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "fuse/process.h"

static _Thread_local struct {
        struct requests *requests;
        unsigned slot;
} running;

void requests_admit(struct requests *requests, unsigned slot, bool is_replayed)
{
        const struct fuse_in_header *header = slot_request(&requests->slots, slot);
        struct request *request = &requests->by_slot[slot];

        request->is_replayed = is_replayed;
        atomic_store_explicit(&request->caller, (pid_t)header->pid, memory_order_release);
        atomic_store_explicit(&request->unique, header->unique, memory_order_release);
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

void requests_run(struct requests *requests, unsigned slot)
{
        struct fuse_in_header *header = slot_request(&requests->slots, slot);

        running.requests = requests;
        running.slot = slot;
        if (header->opcode == FUSE_INTERRUPT)
                interrupt(requests, header);
        else
                dispatch(requests, header);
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

void request_note_write(const uint64_t words[REQUEST_NOTE_WORDS])
{
        if (running.requests)
                slot_note_write(&running.requests->slots, running.slot, words);
}

bool request_note_read(uint64_t words[REQUEST_NOTE_WORDS])
{
        return running.requests && slot_note_read(&running.requests->slots, running.slot, words);
}
