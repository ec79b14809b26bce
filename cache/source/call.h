/* One operation on the source: watched, counted, and made as its caller. */
#pragma once

#include <errno.h>

#include "anchor.h"
#include "identity.h"
#include "watch.h"

struct source {
        struct counters *counters;
        struct identity identity;
        struct anchor *anchor;
        struct watch watch;
        atomic_uint open_files;
};

struct source_file {
        struct source *source;
        atomic_uint references;
        int fd;
        int flags;
        uint64_t inode;
        int64_t opened_size_bytes; /* -1 if unknown */
        struct caller opener;      /* Constant, so threads share it. */
        atomic_bool direct;
        pthread_mutex_t position_lock; /* for the descriptor's offset and its O_APPEND */
};

/* Start it as all zeros, with AUTO_CALL, which undoes what any of the functions below did. */
struct call {
        struct source *source;
        struct root *root;        /* if it has a path */
        struct source_file *file; /* if it has a file */
        int fd;                   /* its target */
        bool owns_fd;
        struct disguise disguise;
        int watch_slot;
        int64_t started_ns;
        bool is_transfer;
        bool unreachable;
};

/* Each of these begins a call. */

/* For paths that call_open() or call_open_parent() will be given. */
int call_begin(struct call *call, struct source *source, struct caller *caller);
/* Sets call->fd, to an O_PATH descriptor if the target is a path. */
int call_begin_on(struct call *call, struct source *source, struct caller *caller,
                  struct source_target target);
/* As whoever opened the file. Not counted, since data has counters of its own. */
int call_begin_transfer(struct call *call, struct source_file *file);
/* As whoever opened the file, and counted. */
int call_begin_as_opener(struct call *call, struct source_file *file);
/* Only watched. */
void call_begin_watch(struct call *call, struct source *source);
void call_end(struct call *call);

#define AUTO_CALL __attribute__((cleanup(call_end)))

/* These return a descriptor. A symlink on the way gives -ESTALE: it has taken a folder's name. */
int call_open(struct call *call, const char *path, int flags, mode_t mode);
int call_open_parent(struct call *call, const char *path);
/* Sets *tag, which may be NULL, to what was XORed into st_ino (S3). */
int call_stat(struct call *call, int fd, struct stat *status, uint64_t *tag);

/* errno, as a result. */
int call_error(struct call *call);

/* What a system call returned, as a result. */
static inline int call_status(struct call *call, int returned)
{
        return returned < 0 ? call_error(call) : 0;
}

static inline ssize_t call_count(struct call *call, ssize_t returned)
{
        return returned < 0 ? call_error(call) : returned;
}
