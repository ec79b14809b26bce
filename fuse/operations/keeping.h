/* --on-write: keeps what one handle writes to an empty file, if nobody else has changed the file.
 * Nothing here fails, or needs the tables' mutex. */
#pragma once

#include "call.h"

/* Around each write to the source. count is what the source took at that offset, or an error. */
struct keeping *keeping_before_write(struct call *call);
void keeping_after_write(struct call *call, struct keeping *keeping, const void *data,
                         ssize_t count, uint64_t offset);
/* The call's file has changed in a way that no handle but `knowing`, which may be NULL, has seen.
 */
void keeping_spoil(struct call *call, const struct handle *knowing);
/* Around a flush; the second only if it succeeded, with what the first gave. */
int64_t keeping_before_flush(struct call *call);
void keeping_after_flush(struct call *call, int64_t written_ns);
/* At RELEASE, while the handle is still on its node: what it wrote becomes a copy. */
void keeping_publish(struct filesystem *filesystem, struct handle *handle);
void keeping_discard(struct filesystem *filesystem, struct handle *handle);
/* Before an open or a change: lets a writer that has closed the file publish it. */
void keeping_await(struct call *call, struct file *file);
