/* The threads that read and run requests, and the watchdog beside them. */
#pragma once

#include "requests.h"

struct crew;

/* Adopts the slots. Returns NULL without memory. The rest is as in fuse/session.h. */
struct crew *crew_create(struct region *region, int device_fd, struct fuse_session *libfuse);
int crew_start(struct crew *crew, void (*ended)(void *context), void *context);
bool crew_stop(struct crew *crew, int64_t patience_ns);
void crew_destroy(struct crew *crew);
