#include "slots.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RECORDS_ROOM_BYTES MIB
/* A multiple of every page size. */
#define LARGE_STRIDE_BYTES (HANDSHAKE_MAX_WRITE_BYTES + 64 * KIB)
/* Puts a WRITE's data at the start of a page. Otherwise 1 MiB of it would touch one page more than
 * a FUSE source takes in a request, and cost two round trips there. */
#define LARGE_LEAD_BYTES (4 * KIB - sizeof(struct fuse_in_header) - sizeof(struct fuse_write_in))
/* The longest request of a read-only mount is an ioctl. */
#define READ_ONLY_REQUEST_BYTES (20 * KIB)

struct slot_record {
        _Alignas(128) _Atomic uint32_t was_used; /* Spares adoption a look at untouched pages. */
        _Atomic uint32_t note_number;            /* 0 for none, else 1 + the index in notes. */
        uint64_t notes[2][REQUEST_NOTE_WORDS];
        struct slot_history history;
};

static_assert(sizeof(struct slot_record[SLOT_COUNT]) <= RECORDS_ROOM_BYTES, "records fit");

struct fuse_in_header *slot_request(const struct slots *slots, unsigned slot)
{
        size_t offset = MIN(slot, SLOT_LARGE) * SLOT_SMALL_BYTES;

        if (slot >= SLOT_LARGE)
                offset += (slot - SLOT_LARGE) * LARGE_STRIDE_BYTES + LARGE_LEAD_BYTES;
        return (struct fuse_in_header *)(slots->buffers + offset);
}

/* A kill acts like a signal: it sees this thread's stores in the order that the compiler left. */
static void set_unique(struct slots *slots, unsigned slot, uint64_t unique)
{
        atomic_signal_fence(memory_order_seq_cst);
        *(volatile uint64_t *)&slot_request(slots, slot)->unique = unique;
        atomic_signal_fence(memory_order_seq_cst);
}

static bool is_taken(const struct slots *slots, unsigned slot)
{
        return slots->taken[slot / 64] >> (slot % 64) & 1;
}

static void mark_taken(struct slots *slots, unsigned slot)
{
        slots->taken[slot / 64] |= UINT64_C(1) << (slot % 64);
}

unsigned slots_take(struct slots *slots, enum slot_size size)
{
        unsigned word = size / 64, slot;

        while (slots->taken[word] == UINT64_MAX)
                word++;
        slot = word * 64 + (unsigned)__builtin_ctzll(~slots->taken[word]);
        assert(slot < size + SLOTS_OF_A_SIZE);
        mark_taken(slots, slot);
        return slot;
}

void slots_give(struct slots *slots, unsigned slot)
{
        slots->taken[slot / 64] &= ~(UINT64_C(1) << (slot % 64));
}

static void release_memory(struct slots *slots, unsigned slot)
{
        /* Where a page is larger than a small slot, it holds other slots too. */
        if (slot >= SLOT_LARGE)
                madvise((char *)slot_request(slots, slot) - LARGE_LEAD_BYTES, LARGE_STRIDE_BYTES,
                        MADV_REMOVE);
        else if (getpagesize() == SLOT_SMALL_BYTES)
                madvise(slot_request(slots, slot), SLOT_SMALL_BYTES, MADV_REMOVE);
        slots->is_present[slot] = false;
        slots->records[slot].was_used = false;
}

void slots_shrink(struct slots *slots, enum slot_size size)
{
        for (unsigned slot = size + SLOTS_OF_A_SIZE; slot-- > size;) {
                if (!is_taken(slots, slot) && slots->records[slot].was_used) {
                        release_memory(slots, slot);
                        return;
                }
        }
}

/* If a kill finds the kernel copying a request into a page that is not mapped, the kernel gives up
 * and fails that request with EIO. */
void slot_prepare(struct slots *slots, unsigned slot)
{
        volatile char *bytes = (volatile char *)slot_request(slots, slot);
        size_t length = slot >= SLOT_LARGE ? slots->present_bytes : SLOT_SMALL_BYTES;

        if (slots->is_present[slot])
                return;
        slots->records[slot].was_used = true;
        for (size_t offset = 0; offset < length; offset += 4 * KIB)
                bytes[offset] = 0;
        bytes[length - 1] = 0;
        slots->is_present[slot] = true;
}

void slot_move(struct slots *slots, unsigned from, unsigned to)
{
        const struct fuse_in_header *request = slot_request(slots, from);
        struct fuse_in_header *copy = slot_request(slots, to);
        size_t rest = offsetof(struct fuse_in_header, nodeid);

        slot_prepare(slots, to);
        copy->len = request->len;
        copy->opcode = request->opcode;
        memcpy((char *)copy + rest, (const char *)request + rest, request->len - rest);
        set_unique(slots, to, request->unique);
        set_unique(slots, from, 0);
}

void slot_clear(struct slots *slots, unsigned slot)
{
        set_unique(slots, slot, 0);
        atomic_store_explicit(&slots->records[slot].note_number, 0, memory_order_release);
        atomic_store_explicit(&slots->records[slot].history.runner, 0, memory_order_release);
        atomic_store_explicit(&slots->records[slot].history.crash_count, 0, memory_order_release);
}

struct slot_history *slot_history(struct slots *slots, unsigned slot)
{
        return &slots->records[slot].history;
}

void slot_note_write(struct slots *slots, unsigned slot, const uint64_t words[REQUEST_NOTE_WORDS])
{
        struct slot_record *record = &slots->records[slot];
        unsigned spare = record->note_number == 1 ? 1 : 0;

        memcpy(record->notes[spare], words, sizeof(record->notes[spare]));
        record->note_number = spare + 1;
}

bool slot_note_read(struct slots *slots, unsigned slot, uint64_t words[REQUEST_NOTE_WORDS])
{
        struct slot_record *record = &slots->records[slot];
        unsigned number = record->note_number;

        if (number != 0)
                memcpy(words, record->notes[number - 1], sizeof(record->notes[0]));
        return number != 0;
}

static bool is_listed(const struct slots *slots, const unsigned *list, unsigned count,
                      uint64_t unique)
{
        for (unsigned i = 0; i < count; i++)
                if (slot_request(slots, list[i])->unique == unique)
                        return true;
        return false;
}

/* A FORGET is never waited for. An INTERRUPT has its request's number, and the question makes the
 * kernel send it again. */
static bool is_awaited(const struct fuse_in_header *request, int device_fd)
{
        return request->unique != 0 && !(request->unique & PROTOCOL_INTERRUPT_BIT) &&
               protocol_repeat_interrupt(device_fd, request->unique) != -ENOENT;
}

unsigned slots_adopt(struct slots *slots, struct region *region, int device_fd,
                     unsigned pending[SLOT_COUNT])
{
        const struct handshake *handshake = handshake_of(region);
        char *room = (char *)handshake + HANDSHAKE_ROOM_BYTES;
        unsigned count = 0;

        *slots = (struct slots){
                .records = (struct slot_record *)room,
                .buffers = room + RECORDS_ROOM_BYTES,
                .present_bytes = handshake->read_only ? READ_ONLY_REQUEST_BYTES : SLOT_LARGE_BYTES,
        };
        for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
                const struct fuse_in_header *request = slot_request(slots, slot);

                if (!slots->records[slot].was_used)
                        continue;
                if (is_awaited(request, device_fd) &&
                    !is_listed(slots, pending, count, request->unique)) {
                        mark_taken(slots, slot);
                        pending[count++] = slot;
                } else {
                        slot_clear(slots, slot);
                        release_memory(slots, slot);
                }
        }
        return count;
}
