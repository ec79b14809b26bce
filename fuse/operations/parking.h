/* An open that does not fit the node that the kernel asked for is carried out on the right node,
 * parked, and answered with ESTALE. The kernel then looks the name up and opens again, but only
 * once. Giving that lookup the parked handle's node, and that open the handle, makes the second
 * try succeed whatever has happened to the file meanwhile.
 *
 * All but parking_abandon() need the tables' mutex. */
#pragma once

#include "call.h"

/* For a handle that is about to be placed as parked. */
void parking_note(struct handle *handle, uint32_t from_node, uint32_t parent, const char *name);
/* Sees to it that parked handles are released if their callers never come back. */
void parking_watch(struct filesystem *filesystem);

/* The handle that waits for this caller's lookup of this name, or NULL. */
struct handle *parking_find_name(struct call *call, const char *name);
/* The handle that waits for this caller's open of this node, or NULL. */
struct handle *parking_find_node(struct call *call, int open_flags);
/* Releases what this caller has parked. Returns whether that came from this very node, which
 * means that the kernel has no name to look up, as when /proc/self/fd is opened. */
bool parking_abandon(struct call *call);
