/* Making the kernel drop what it keeps. Nothing here may be called with the tables' mutex. */
#pragma once

#include "call.h"

/* Never waits. */
void notify_attributes(struct filesystem *filesystem, fuse_ino_t id);
/* Attributes too. A length of 0 means to the end. Waits for locked pages, so the request that the
 * calling thread runs must hold none of this node's. */
void notify_pages(struct filesystem *filesystem, fuse_ino_t id, uint64_t offset, uint64_t length);
/* Raises the size that the kernel has, if that is less. Page faults, splice and copy_file_range go
 * by it without asking again. The only way is to store a byte, so it waits as notify_pages(). */
void notify_growth(struct filesystem *filesystem, fuse_ino_t id, uint64_t size_bytes,
                   char last_byte);
/* All its pages, soon, from another thread. */
void notify_pages_later(struct filesystem *filesystem, fuse_ino_t id);

/* The kernel checks nobody's permission on a name that it keeps. So once a folder is no longer
 * open to all, the names in it must go. That needs the folder's lock, which the request that
 * closed it holds, so it happens right after the answer. Lookups of folders wait
 * for it, and the folder's own name expires first so that every walk through it makes one. */
void notify_hide_names(struct filesystem *filesystem, struct file *folder);
/* The same for one name that was moved into such a folder. */
void notify_hide_name(struct filesystem *filesystem, struct file *folder, const char *name);
void notify_await_hiding(struct filesystem *filesystem);
