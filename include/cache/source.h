/* Every call on the shared filesystem.
 *
 * S1: a call is made as its caller, groups included, with no capability that the caller lacks.
 *     The thread has the daemon's own identity again on return.
 * S2: a path (see base/path.h) is resolved beneath the root, and no symlink is followed.
 * S3: st_ino and listed inodes are unique over submounts and the same after a remount. On the
 *     source's own filesystem they are unchanged. st_dev means nothing.
 * S4: while the source is unmounted or a bare mount point, calls give -EHOSTDOWN.
 *
 * Any call may block for ever, except where noted. All return a negative errno on failure. */
#pragma once

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/failure.h"
#include "cache/caller.h"
#include "cache/counters.h"
#include "cache/listing.h"

struct source;
struct source_file; /* An open file, counted by reference. */

enum source_state {
        SOURCE_OK,
        SOURCE_SLOW,
        SOURCE_DOWN,
};

/* What tells this source from the bare folder under its mount point. */
struct source_identity {
        char mountpoint[4096]; /* of the filesystem that holds the source */
        char type[64];
};

/* Reads the mount table; makes no call on the source. The path is absolute, without symlinks. */
int source_identify(const char *path, struct source_identity *identity);

/* Makes no call on the source: the root is opened on first use, and again after it was lost. */
int source_create(const char *path, const struct source_identity *identity,
                  struct counters *counters, struct source **source);
void source_destroy(struct source *source);
/* Judged from calls in progress and recent results. Never blocks. */
enum source_state source_state(struct source *source);
/* -EHOSTDOWN if the source's filesystem is not mounted. Asks only the mount table. */
int source_check_mounted(struct source *source);

/* What a call applies to: the file if there is one, else the path. */
struct source_target {
        const char *path;
        struct source_file *file;
};

int source_stat(struct source *source, struct caller *caller, struct source_target target,
                struct stat *status);
int source_access(struct source *source, struct caller *caller, struct source_target target,
                  int mask);
/* Needs read permission on the folder. status, which may be NULL, is taken before the names. */
int source_list(struct source *source, struct caller *caller, const char *path,
                struct listing *listing, struct stat *status);
/* Ends the text with a NUL. */
int source_readlink(struct source *source, struct caller *caller, const char *path, char *text,
                    size_t size);
ssize_t source_getxattr(struct source *source, struct caller *caller, struct source_target target,
                        const char *name, void *value, size_t size);
ssize_t source_listxattr(struct source *source, struct caller *caller, struct source_target target,
                         char *names, size_t size);
int source_statfs(struct source *source, const char *path, struct statvfs *status);
/* The file's project id; 0 where the source has none, or does not tell. */
uint32_t source_project(struct source *source, struct caller *caller, const char *path);

struct source_opening {
        int flags;   /* The access mode, O_APPEND, O_SYNC, O_DSYNC, O_NOATIME, O_CREAT, O_EXCL, and
                      * O_PATH or O_DIRECTORY. Others are ignored. */
        mode_t mode; /* With O_CREAT. The source applies the umask, or a default ACL. */
        mode_t umask;
};

/* Opens a regular file, or what O_PATH or O_DIRECTORY allow. Anything else, such as a FIFO or
 * device that took the name, gives -ESTALE without blocking. status is that of the open file. */
int source_open(struct source *source, struct caller *caller, const char *path,
                const struct source_opening *opening, struct source_file **file,
                struct stat *status);
/* Wraps a descriptor that an earlier worker opened, of the file with this inode (S3). Never
 * blocks. Its reads and writes are made as uid and gid. */
int source_file_adopt(struct source *source, int fd, uint64_t inode, uid_t uid, gid_t gid,
                      struct source_file **file);
/* Opens the same file anew, even if it is unlinked: a description of its own, for locks. */
int source_file_reopen(struct source_file *file, struct caller *caller, int flags,
                       struct source_file **reopened);
struct source_file *source_file_ref(struct source_file *file);
/* The last one closes the file. Takes NULL. */
void source_file_unref(struct source_file *file);
int source_file_fd(const struct source_file *file);
/* How many source files are open. Never blocks. */
unsigned source_open_files(struct source *source);

/* These are made as whoever opened the file. A read is short only at the end of the file. */
int source_file_stat(struct source_file *file, struct stat *status);
ssize_t source_file_read(struct source_file *file, void *buffer, size_t length, uint64_t offset);
off_t source_file_seek(struct source_file *file, off_t offset, int whence);

static inline void source_file_cleanup(struct source_file **file)
{
        source_file_unref(*file);
}

#define AUTO_SOURCE_FILE __attribute__((cleanup(source_file_cleanup)))
