/* flock and fcntl locks, which are taken on the source. Nothing here needs the tables' mutex. */
#pragma once

#include "call.h"

/* A close ends its process's fcntl locks on the file. */
void locks_release_owner(struct call *call, uint64_t owner);
/* End the fcntl locks, and the flock, that were taken through a handle that is being released. */
void locks_release_handle(struct filesystem *filesystem, struct handle *handle);
void locks_release_flock(struct filesystem *filesystem, struct handle *handle);
/* Gives the adopted handles their lock holders again. */
int locks_adopt(struct filesystem *filesystem);
