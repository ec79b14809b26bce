/* A look at something that may hang, taken in a child process. A call on a dead source or disk may
 * outlast even SIGKILL, so the child holds none of our streams, and nobody waits for a late one. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/failure.h"

struct probe {
        pid_t child; /* a negative errno if it did not start */
        int fd;
};

/* Returns its answer, or complains and returns NULL. */
typedef json_t *probe_look(const void *subject);

struct probe probe_start(probe_look *look, const void *subject);
/* On 0 the caller owns the answer. Gives -ETIMEDOUT at the monotonic deadline, and -EBADMSG with
 * the look's complaint as the failure. */
int probe_finish(struct probe probe, int64_t deadline_ns, json_t **answer, struct failure *failure);
