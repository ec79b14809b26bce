/* The requests that this worker has in hand: running them, and the signals of their callers. */
#pragma once

#include "slots.h"

struct request {
        _Alignas(64) _Atomic uint64_t unique; /* 0 while the slot has none */
        _Atomic uint64_t interrupted_unique;
        _Atomic pid_t caller;
        _Atomic uint32_t opcode;
        bool is_replayed;
        uint64_t watched_unique; /* What requests_release_killed() saw here last time. */
};

#define RECENT_REQUESTS 4096

struct requests {
        int device_fd;
        struct fuse_session *libfuse;
        struct slots slots;
        struct request by_slot[SLOT_COUNT];
        _Atomic uint64_t recent[RECENT_REQUESTS]; /* the numbers last admitted */
};

/* Makes the request in a slot known, so that an INTERRUPT finds it. */
void requests_admit(struct requests *requests, unsigned slot, bool is_replayed);
/* Runs an admitted request on this thread, and clears its slot. */
void requests_run(struct requests *requests, unsigned slot);
/* Answers EINTR for those that were here at the previous call and whose callers are being killed.
 * The kernel lets no caller go before it has an answer. One thread calls this. */
void requests_release_killed(struct requests *requests);
