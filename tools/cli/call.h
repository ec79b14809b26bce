/* The client's end of the control protocol. */
#pragma once

#include <jansson.h>
#include <sys/socket.h>

#include "location.h"

struct call {
        const struct location *location;
        const char *subject; /* what a complaint names */
        const char *request;
        json_t *fields;      /* the request's others; may be NULL */
        const char *payload; /* May be NULL. Sent once the daemon is ready for it. */
        size_t payload_bytes;
        /* It is safe to send again when the worker restarts under it. */
        bool repeatable;
        /* It is also sent again after a silence, as while a worker is slow to start. */
        bool outlasts_silence;
        /* May be NULL. Gets each message before the answer; but for progress, each only once. */
        void (*heard)(void *context, const char *kind, json_t *body);
        void *context;
};

/* Complains where it fails. On EXIT_DONE the caller owns the result. */
enum exit_code call_daemon(const struct call *call, json_t **result);

/* Returns a socket whose other end, the keeper, is root or the mount's owner. -ECONNREFUSED means
 * that the daemon has died, and -ENOENT that there is no socket. */
int call_connect(const struct mount_entry *mount, struct ucred *keeper);
