/* The worker's side of the FUSE connection: the threads that read requests and run operations.
 *
 * Requests are read straight into the shared region. A new worker runs again those that the
 * kernel still waits for, so no kernel needs RESEND. A request that was answered never runs
 * again; a FORGET, which has no answer, runs at most once.
 *
 * An operation runs on the thread that read it, may block for ever, and answers before it
 * returns. If its caller is killed meanwhile, the session answers for it, and the operation's own
 * answer then fails with -ENOENT. */
#pragma once

#include <fuse_lowlevel.h>
#include <stdbool.h>

#include "base/failure.h"
#include "fuse/region.h"

struct session;

/* Takes up the connection that the keeper made. Reads no request yet. */
int session_create(struct region *region, const struct fuse_lowlevel_ops *operations,
                   void *userdata, struct session **session, struct failure *failure);
/* Runs the unanswered requests again, and serves. ended() is called once, on any thread, when the
 * kernel has closed the connection. */
int session_start(struct session *session, void (*ended)(void *context), void *context);
/* Stops reading requests, and waits that long for running ones. Returns whether none is left. */
bool session_stop(struct session *session, int64_t patience_ns);
/* Only after session_stop() returned true. */
void session_destroy(struct session *session);

/* For libfuse's notifications. */
struct fuse_session *session_libfuse(struct session *session);
/* Makes the kernel look a name up again. Where it can (Linux 6.2), the name stays hashed, so
 * working folders and mounts beneath it are unharmed. Takes the parent's lock in the kernel. */
int session_expire_name(struct session *session, uint64_t parent, const char *name);

/* NULL if the kernel agreed to passthrough; else why not, for a person. */
const char *session_passthrough_refusal(struct session *session);
/* Returns the id, or a negative errno. The descriptor may be closed afterwards. */
int session_backing_open(struct session *session, int fd);
void session_backing_close(struct session *session, int backing_id);

struct open_reply {
        uint64_t handle;
        int backing_id; /* 0 unless by passthrough */
        bool keep_cache;
        bool direct_io;
        bool no_flush;
};

/* Answers OPEN. Returns what fuse_reply_buf() does. */
int session_reply_open(fuse_req_t request, const struct open_reply *reply);

/* The rest is about the request that the calling thread runs. */

/* The kernel's number for it, the same in every worker. */
uint64_t request_unique(void);
/* Whether an earlier worker read it, and so may have carried out any part of it. */
bool request_is_replayed(void);
/* Whether its caller has been sent a signal. Only waits for locks end on that. */
bool request_is_interrupted(void);

/* Waits, for a bounded time, until every RELEASE that the kernel sent before it has run. close()
 * returns without waiting for its RELEASE, so its effects may otherwise be missing. */
void request_await_releases(void);

#define REQUEST_NOTE_WORDS 4

/* Leaves a note for a later worker that runs this request again. Whole or absent after a kill. */
void request_note_write(const uint64_t words[REQUEST_NOTE_WORDS]);
bool request_note_read(uint64_t words[REQUEST_NOTE_WORDS]);
