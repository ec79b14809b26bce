/* What every operation starts from: the filesystem, the caller and the node. */
#pragma once

#include <errno.h>

#include "../tables/files.h"
#include "../tables/handles.h"
#include "../tables/moves.h"
#include "../tables/nodes.h"
#include "base/cleanup.h"
#include "fuse/filesystem.h"

#define CREATOR_COUNT 1024

/* A thread whose open is to end in CREATE; see vanished.h. */
struct creator {
        _Atomic pid_t tid;
        _Atomic int64_t deadline_ns;
};

struct filesystem {
        struct tables tables;
        struct cache *cache;
        struct source *source;
        struct metadata *metadata;
        struct copies *copies;
        struct session *session;
        struct fuse_lowlevel_ops operations;
        struct pool *notifiers;         /* These may wait for the kernel's locks. */
        struct pool *closers;           /* These may wait for the source. */
        _Atomic uint64_t changes;       /* made through the mount */
        _Atomic uint64_t hidings_begun; /* see notify_hide_names() */
        _Atomic(const char *) passthrough_refusal;
        atomic_uint keeping_count; /* see keeping.h */
        struct creator creators[CREATOR_COUNT];

        /* The tables' mutex guards the rest. */
        bool ending;
        bool watching_parked;
        pthread_cond_t parked_changed;
        pthread_cond_t lock_released;
        unsigned hidings; /* under way */
        uint64_t hidings_posted, hidings_announced;
        pthread_cond_t hiding_ended;
};

#define AUTO_LOCK_TABLES(filesystem) AUTO_LOCK(&(filesystem)->tables.mutex)

/* What an operation returns once it has answered. For 0 or a negative errno, call_leave() does. */
#define ANSWERED 1

struct call {
        struct filesystem *filesystem;
        struct tables *tables;
        fuse_req_t request;
        struct caller caller;
        struct node *node;
        struct file *file;
        struct handle *handle; /* NULL unless the request names one */
};

/* Holds the node, and the handle if info is given: the kernel may forget both while a killed
 * caller's operation still runs. On false it has answered. */
bool call_enter(struct call *call, fuse_req_t request, fuse_ino_t id,
                const struct fuse_file_info *info);
void call_leave(struct call *call, int result);

/* The file of a request's second node, with a hold, or NULL. Neither needs the mutex. */
struct file *call_hold_file(struct call *call, fuse_ino_t id);
void call_release_file(struct call *call, struct file *file);
