/* The calls that change the source. The rules in source.h hold for them. */
#pragma once

#include <fcntl.h>

#include "cache/source.h"

struct source_creation {
        mode_t mode; /* With the type: a folder, a symlink, or anything that mknod makes. */
        mode_t umask;
        dev_t device;
        const char *link_text;
};

int source_make(struct source *source, struct caller *caller, const char *path,
                const struct source_creation *creation);
int source_link(struct source *source, struct caller *caller, struct source_target existing,
                const char *path);
/* flags is 0 or AT_REMOVEDIR. */
int source_remove(struct source *source, struct caller *caller, const char *path, int flags);
int source_rename(struct source *source, struct caller *caller, const char *from, const char *to,
                  unsigned flags);

int source_chmod(struct source *source, struct caller *caller, struct source_target target,
                 mode_t mode);
int source_chown(struct source *source, struct caller *caller, struct source_target target,
                 uid_t uid, gid_t gid);
int source_truncate(struct source *source, struct caller *caller, struct source_target target,
                    uint64_t size_bytes);
int source_set_times(struct source *source, struct caller *caller, struct source_target target,
                     const struct timespec times[2]);
int source_setxattr(struct source *source, struct caller *caller, struct source_target target,
                    const char *name, const void *value, size_t size, int flags);
int source_removexattr(struct source *source, struct caller *caller, struct source_target target,
                       const char *name);

/* These are made as whoever opened the file, so quotas and the clearing of setuid bits apply. */

/* append overrides how the file was opened. Short only if an error follows. *landed is where the
 * bytes went, which for an append is the source's choice. */
ssize_t source_file_write(struct source_file *file, const void *data, size_t length,
                          uint64_t offset, bool append, uint64_t *landed);
int source_file_allocate(struct source_file *file, int mode, uint64_t offset, uint64_t length);
ssize_t source_file_copy(struct source_file *from, uint64_t from_offset, struct source_file *to,
                         uint64_t to_offset, size_t length);
int source_file_sync(struct source_file *file, bool data_only);
/* What close() would say now. The file stays open. */
int source_file_flush(struct source_file *file);
/* Neither waits: a lock that is taken gives -EAGAIN. command is F_OFD_SETLK or F_OFD_GETLK. */
int source_file_flock(struct source_file *file, int operation);
int source_file_lock(struct source_file *file, int command, struct flock *lock);
