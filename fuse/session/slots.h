/* Where requests lie, in the region, from the moment the kernel hands them over until they end.
 *
 * The kernel needs room for a whole WRITE at each read, and that room must be in memory. So a
 * request arrives in a large slot and, if it fits, moves to a small one: a thousand requests that
 * wait for the source then hold 4 MiB and not 1 GiB.
 *
 * L1: a slot holds a request exactly while the `unique` in its header is not 0.
 * L2: a request lies in two slots only before it has begun to run.
 * L3: a free slot has no request, note or history. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "fuse/session.h"
#include "handshake.h"

#define SLOTS_OF_A_SIZE 1024U
#define SLOT_COUNT (2 * SLOTS_OF_A_SIZE)
#define SLOT_SMALL_BYTES (4 * KIB)
#define SLOT_LARGE_BYTES (HANDSHAKE_MAX_WRITE_BYTES + 4 * KIB)

/* The number of the first slot of that size. */
enum slot_size {
        SLOT_SMALL = 0,
        SLOT_LARGE = SLOTS_OF_A_SIZE,
};

/* What earlier workers did with a slot's request. */
struct slot_history {
        _Atomic uint64_t runner;      /* the process and thread that ran it last; 0 for none */
        _Atomic uint32_t crash_count; /* of threads while they ran it */
};

struct slots {
        struct slot_record *records;
        char *buffers;
        size_t present_bytes;            /* How much of a large slot a request can fill. */
        uint64_t taken[SLOT_COUNT / 64]; /* Under the caller's lock. */
        bool is_present[SLOT_COUNT];     /* For whoever has taken the slot. */
};

/* Takes the slots whose requests the kernel still waits for, lists them and returns how many. */
unsigned slots_adopt(struct slots *slots, struct region *region, int device_fd,
                     unsigned pending[SLOT_COUNT]);

/* These three need the caller's lock. The lowest slot is taken, as the likeliest to be warm. At
 * most SLOTS_OF_A_SIZE of each size may be out at once. */
unsigned slots_take(struct slots *slots, enum slot_size size);
void slots_give(struct slots *slots, unsigned slot);
/* Gives back the memory of one free slot of that size. */
void slots_shrink(struct slots *slots, enum slot_size size);

struct fuse_in_header *slot_request(const struct slots *slots, unsigned slot);
/* Makes a slot ready for a request. */
void slot_prepare(struct slots *slots, unsigned slot);
void slot_move(struct slots *slots, unsigned from, unsigned to);
void slot_clear(struct slots *slots, unsigned slot);
struct slot_history *slot_history(struct slots *slots, unsigned slot);
void slot_note_write(struct slots *slots, unsigned slot, const uint64_t words[REQUEST_NOTE_WORDS]);
bool slot_note_read(struct slots *slots, unsigned slot, uint64_t words[REQUEST_NOTE_WORDS]);
