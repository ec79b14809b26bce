/* The source file behind a handle. A handle on cached data has none until something needs it.
 * Nothing here needs the tables' mutex. */
#pragma once

#include "call.h"

/* Whether the daemon can afford to keep one more source file open for a reader. */
bool origin_is_affordable(struct filesystem *filesystem);

/* A reference to it if it is open, else NULL. */
struct source_file *origin_peek(struct filesystem *filesystem, struct handle *handle);
/* A reference to it, opened now if need be. With keep it stays open as long as the handle does.
 * Gives -ESTALE if the source no longer has the handle's file. */
int origin_get(struct filesystem *filesystem, struct handle *handle, bool keep,
               struct source_file **file);
/* Opens it again by name, after the source called *file stale. */
int origin_renew(struct filesystem *filesystem, struct handle *handle, struct source_file **file);

/* One of the node's handles, with a reference, or NULL: one with a source file if any has. */
struct handle *origin_pick_handle(struct filesystem *filesystem, struct node *node);
/* Opens it for every handle of a file that is about to lose a name. */
void origin_anchor(struct filesystem *filesystem, struct file *file);
/* Whether the caller's user has the call's file open. Anyone else may have reached it by a name
 * that the kernel still holds, and a descriptor would take them past a closed folder. */
bool origin_is_callers(struct call *call);
