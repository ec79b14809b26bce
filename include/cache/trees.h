/* Operations on a whole tree, or on one file.
 *
 * T1: each is made as its caller, who learns nothing of the cache's state for a file that they
 *     may not read.
 * T2: symlinks are not followed, except by a preload.
 *
 * Each blocks until it is done or cancelled, and works on threads of its own. The path is as in
 * base/path.h. An error is returned where the path itself cannot be looked up, and -ECANCELED
 * after a cancel. Trouble with a file or folder is named through failed(), and the rest goes on. */
#pragma once

#include <stdatomic.h>

#include "cache/cache.h"

/* All zeros is the whole of the request's path, at full speed. */
struct preload_terms {
        /* If not NULL, these instead: paths, each ended by a NUL. The request's path then only
         * names the pin of files that lie in no named tree. */
        const char *names;
        size_t name_count;
        bool is_list; /* The names are pinned together, as the files that they now lead to. */
        uint32_t shard_index;
        uint32_t shard_count; /* 0 is everything */
        uint64_t rate_bytes;  /* a second; 0 is no limit */
        bool partial;
        bool pin;
};

struct tree_request {
        const char *path;
        struct caller *caller;
        /* May be NULL. Any thread may set it; calls that wait for the source still end first. */
        const atomic_bool *cancelled;
        /* The callbacks may be NULL. They run on any thread, one at a time, and may block. */
        void (*failed)(void *context, const char *path, int error);
        /* Only from trees_status(), for each file with cached data and each empty one. */
        void (*cached)(void *context, const char *path, uint64_t size_bytes, uint64_t cached_bytes);
        void *context;
        struct preload_terms preload;
        /* Only for trees_pin(), trees_preload() and trees_evict(). */
        const char *job;         /* may be NULL */
        int64_t lease_ns;        /* 0 is none */
        struct failure *failure; /* Set where they refuse, and left alone on any other error. */
};

/* Zero it first. Operations add to it as they go, so any thread may read it as progress, and one
 * may sum up several trees. */
struct tree_figures {
        _Atomic uint64_t files; /* regular ones that the caller may read, found so far */
        _Atomic uint64_t bytes;
        _Atomic uint64_t cached_files; /* whole ones; an empty file is whole */
        _Atomic uint64_t cached_bytes;
        _Atomic uint64_t pinned_bytes; /* the part of cached_bytes that is protected */
        _Atomic uint64_t evicted_bytes;
        _Atomic uint64_t fetched_bytes; /* preload: the part of cached_bytes that it copied */
        _Atomic uint64_t changed_files; /* refresh: those whose cached data was out of date */
        _Atomic uint64_t damaged_files; /* verify: those whose cached data it dropped */
        _Atomic uint64_t failures;      /* how often failed() was due */
};

/* How much of the tree is cached, as fresh as --revalidate makes it. */
int trees_status(struct cache *cache, const struct tree_request *request,
                 struct tree_figures *figures);
/* Checks what is kept of the tree against the source, and drops what is out of date. The kernel's
 * own caches are the caller's to invalidate. */
int trees_refresh(struct cache *cache, const struct tree_request *request,
                  struct tree_figures *figures);
/* Measures the tree and pins it for the caller, who must be able to read all of it. Fetches no
 * data. Gives -ENOSPC if it does not fit beside the other pins, or in the caller's quota. */
int trees_pin(struct cache *cache, const struct tree_request *request,
              struct tree_figures *figures);
/* Drops the cached data that the caller may read, and counts those files. Gives -EPERM, having
 * dropped the rest, if some is pinned by a rule or another user. Root and the mount's owner drop
 * all. Pins stay. */
int trees_evict(struct cache *cache, const struct tree_request *request,
                struct tree_figures *figures);
/* Checks the cached data that the caller may read against its checksums, and counts those files.
 * cached_bytes is what was sound. A damaged copy is dropped, and fails with -EBADMSG. */
int trees_verify(struct cache *cache, const struct tree_request *request,
                 struct tree_figures *figures);
/* Copies data and metadata into the cache, durably. Gives -ENOSPC if it does not fit, having
 * fetched and evicted nothing unless it is partial. A path that cannot be looked up goes to
 * failed(). On 0 with no failures, all of it is cached. */
int trees_preload(struct cache *cache, const struct tree_request *request,
                  struct tree_figures *figures);
