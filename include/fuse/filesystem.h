/* The mounted filesystem: the node and handle tables, and the operations over the cache. */
#pragma once

#include "cache/cache.h"
#include "fuse/session.h"

struct filesystem;

/* Adopts what earlier workers left in the region, and claims their descriptors. Makes no call on
 * the source. Follow it with descriptors_close_unclaimed(), copies_start() and session_start(). */
int filesystem_create(struct region *region, struct cache *cache, struct filesystem **filesystem,
                      struct failure *failure);
/* Closes every open file and destroys the session, so only once the connection has ended and
 * session_stop() has returned true. A worker that makes way for another just exits. */
void filesystem_destroy(struct filesystem *filesystem);
struct session *filesystem_session(struct filesystem *filesystem);

/* NULL while whole files go by passthrough; else why they do not. Never blocks. */
const char *filesystem_passthrough_refusal(struct filesystem *filesystem);
/* Makes the kernel drop the names and attributes that it keeps for this tree, and lets go of the
 * cache files of those that are not open. May wait for requests, so hold no lock. */
void filesystem_invalidate(struct filesystem *filesystem, const char *path);
