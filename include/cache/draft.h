/* A copy that is made of the writes to a file that began empty. One thread calls at a time. */
#pragma once

#include "cache/copies.h"

struct draft;

/* NULL if none can be kept now. */
struct draft *draft_begin(struct copies *copies, const struct treatment *treatment, uid_t user);
/* Bytes that the source has taken. Never waits for a disk: if that is too slow or too full, the
 * draft is given up, and this returns false. */
bool draft_write(struct draft *draft, const void *data, size_t length, uint64_t offset);
/* Frees it, after waiting for the disk. With a version it becomes that version's copy, unsettled as
 * it is: the caller vouches that the version is these writes alone, and that any later change will
 * show in the file's times. */
void draft_end(struct draft *draft, const struct version *version, const char *path);
