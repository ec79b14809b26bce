/* The end of a handle. Neither function needs the tables' mutex. */
#pragma once

#include "call.h"

/* Takes it off its node, if it is on one, and drops the reference that it was created with. */
void release_handle(struct filesystem *filesystem, struct handle *handle);
/* The last one closes its source file. Takes NULL. */
void release_reference(struct filesystem *filesystem, struct handle *handle);
/* Frees what this worker holds for it, but not the handle. */
void release_resources(struct filesystem *filesystem, struct handle *handle);
