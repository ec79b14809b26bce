/* Descriptors that outlive the worker.
 *
 * The worker shares its descriptor table with a holder process, which starts the next worker. So
 * every descriptor WITHOUT close-on-exec reaches the next worker under the same number.
 *
 * D1: every descriptor on the source lacks close-on-exec, since closing one may block for ever.
 * D2: every other descriptor has it, unless its number is recorded in the shared region.
 * D3: a new worker claims the recorded numbers, and closes the rest in the background. */
#pragma once

#include <stdbool.h>

/* Notes which descriptors this process was started with, the standard streams aside. */
int descriptors_inherit(void);
/* Takes ownership of one of them. Returns false if it was not inherited, or is already claimed. */
bool descriptors_claim(int fd);
/* Closes the unclaimed ones, on a thread of its own. */
void descriptors_close_unclaimed(void);
/* How many descriptors this process may have. */
unsigned descriptors_limit(void);
/* Takes the hard limit, and first raises that if it is low and this process may. */
void descriptors_raise_limit(void);
