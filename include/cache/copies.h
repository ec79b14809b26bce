/* File data on the local disks: one copy for each version of a source file.
 *
 * Nothing here checks permission: whoever attaches has been allowed to read that version.
 * Trouble with the cache is never an error here; errors are the source's. */
#pragma once

#include "base/settings.h"
#include "cache/source.h"
#include "cache/version.h"
#include "policy/treatment.h"

#define EXTENT_BYTES MIB

struct catalog;
struct store;
struct copies;
struct copy; /* Counted by reference. */

/* Serves at once, however much is cached. */
int copies_create(const struct settings *settings, struct store *store, struct catalog *catalog,
                  struct counters *counters, struct copies **copies);
/* Starts reclaim and the sweep for orphans. Call it after the last copies_adopt(). */
int copies_start(struct copies *copies);
/* Syncs and records all that has been fetched. Does not wait for the source. */
void copies_sync(struct copies *copies);
/* Also saves the eviction order, which takes time in proportion to all that is cached. */
void copies_flush(struct copies *copies);
void copies_destroy(struct copies *copies);

struct copy_request {
        struct version version;
        const char *path;
        struct caller *caller; /* Whose quota a new copy counts against. */
        struct treatment treatment;
        bool is_open; /* It counts towards admit_after. */
};

/* The copy of this version, begun if there is none; copies of the inode's other versions are
 * retired. Fetches nothing, and costs no disk or catalog write. Returns NULL for a file that is
 * to be read through, such as one that has not settled. The treatment becomes the copy's, and a
 * new one is recorded in the background. But it never unpins, and changes or drops what another
 * user has cached only by pinning it: the rest is for copies_reclassify(). */
struct copy *copies_attach(struct copies *copies, const struct copy_request *request);
/* The same, but begins and retires nothing. */
struct copy *copies_find(struct copies *copies, const struct version *version);
/* Whether any version of the inode has a copy. */
bool copies_hold_inode(struct copies *copies, uint64_t inode);
/* How long until copies_attach() takes this version as settled. */
int64_t copies_settle_ns(struct copies *copies, const struct version *version);
/* Both take NULL. */
struct copy *copy_ref(struct copy *copy);
void copy_unref(struct copy *copy);

enum copy_presence {
        COPY_ABSENT,
        COPY_PARTIAL,
        COPY_WHOLE,
};

/* Takes NULL. What is fetched and on its way to the disk counts as present. */
enum copy_presence copy_presence(struct copy *copy);
uint64_t copy_cached_bytes(struct copy *copy);

/* What read-ahead knows of one open file. All zeros at first; threads may share it. */
struct read_stream {
        _Atomic uint64_t words[8];
};

struct copy_read {
        struct copy *copy;        /* NULL reads through */
        struct source_file *file; /* NULL while the source file is not open */
        struct read_stream *stream;
        uint64_t offset;
        size_t length; /* at most EXTENT_BYTES */
        /* Called once, on this thread, if the read succeeds. Short only at the end of the file. */
        void (*deliver)(void *context, const void *data, size_t length);
        void *context;
        struct usage *usage; /* May be NULL. Else the bytes also count for the account. */
        const struct usage_account *account;
};

/* Reads, and counts hit and miss bytes. Returns -ENODATA if it needs the file and has none. If a
 * fetch finds that the file's size or mtime has moved, the copy is retired and all its reads go
 * to the source from then on. */
int copies_read(struct copies *copies, const struct copy_read *read);

/* Fetches what is missing, in parallel, and returns once it is on the disk. progress() may be
 * NULL; it is told each extent's bytes, and false from it gives -ECANCELED. Gives -ENOSPC if the
 * copy cannot be kept whole, and -ESTALE if the file changed. pace() may be NULL; it is called
 * before each fetch, may wait, and cancels likewise. */
int copy_fill(struct copy *copy, struct source_file *file,
              bool (*pace)(void *context, uint64_t bytes),
              bool (*progress)(void *context, uint64_t bytes), void *context);

/* Checks all that is stored against its checksums, lent or not. progress() is as for copy_fill().
 * Gives -EBADMSG for a damaged copy, which has then been reported and dropped. */
int copy_verify(struct copy *copy, bool (*progress)(void *context, uint64_t bytes), void *context);

/* Passthrough. A lent copy keeps its file, whole and in place, until it is returned, even if it
 * is retired. A file that was ever lent is never punched or truncated by reclaim. */

/* Names the copy's file to a later worker. Never 0 once lent, and never reused. */
uint64_t copy_id(struct copy *copy);
/* Takes a loan and returns true if the copy is whole, on a sound disk, and passes the cheap
 * checks. *fd then is a descriptor of the file that was checked, as from copy_open_file(). Counts
 * as a read of all of it. */
bool copy_lend(struct copy *copy, int *fd);
void copy_return(struct copy *copy);
/* For an open with no loan, whose reads the kernel may answer from its own pages. Counts as a read
 * of all of the copy, if it is whole. Takes NULL. */
void copy_note_use(struct copy *copy);
/* A read-only descriptor of a lent copy's file, to register with the kernel. */
int copy_open_file(struct copy *copy);
/* A reference to a copy that an earlier worker lent, with no loan taken yet, even if the catalog
 * does not know it. Returns NULL only without memory. */
struct copy *copies_adopt(struct copies *copies, uint64_t id, const struct version *version);
/* Takes a loan on a copy that is lent already, or adopted. */
void copy_lend_again(struct copy *copy);

/* Changes through the mount. */

/* The inode's data is about to change, or its last name is gone. No copy of it is found or served
 * again. This waits for no disk: after a kill, it is the file's new version that hides the copy. */
void copies_retire(struct copies *copies, uint64_t inode);
/* Waits, for a bounded time, until read-ahead holds no retired copy's source file open. */
void copies_await_retired_fetches(struct copies *copies);
/* Only ctime has moved, by our own rename, link or chmod: the copy now stands for the new version.
 * path is the new one, or NULL. */
void copies_carry_over(struct copies *copies, const struct version *before,
                       const struct version *after, const char *path);
/* Repeat a change in a retired copy that is still lent, for the readers that hold it. NULL data
 * writes zeros. */
int copy_mirror_write(struct copy *copy, const void *data, uint64_t length, uint64_t offset);
int copy_mirror_truncate(struct copy *copy, uint64_t size_bytes);

/* Trees. A copy is found under the path that it was cached by, or renamed to. These calls page
 * through the catalog, so they take time in proportion to the tree, and hold up no reader. */

struct copy_review {
        const char *path;
        struct version version;
        uid_t user; /* who is charged for it */
        uint64_t cached_bytes;
        /* The outcome. It comes in with the present rule_id, pinned, priority, quotas and expiry.
         */
        struct treatment treatment;
        bool release;   /* Unless it is pinned, it goes first and gives way at once. */
        bool evict;     /* Unless it is pinned, it goes now. So does a bypass. */
        bool unchanged; /* There is no outcome: review() only looked. */
};

/* Calls review() on this thread, with no lock held, for each copy with data at or under the path,
 * and applies the outcome. Any result but 0 from it ends the walk, and is returned. *evicted_bytes,
 * which may be NULL, rises by what was dropped; the space comes back in the background. */
int copies_reclassify(struct copies *copies, const char *tree,
                      int (*review)(void *context, struct copy_review *review), void *context,
                      uint64_t *evicted_bytes);
/* A folder was renamed, or with exchange, swapped with another name. Waits for no disk. */
void copies_rename_tree(struct copies *copies, const char *from, const char *to, bool exchange);
/* The most that can be pinned in all, what is pinned already included. Never blocks on I/O. */
uint64_t copies_pin_capacity_bytes(struct copies *copies);

struct copies_usage {
        uint64_t cached_bytes;
        uint64_t cached_files; /* whole ones */
        uint64_t pinned_bytes;
};

/* Never blocks on I/O. */
void copies_usage(struct copies *copies, struct copies_usage *usage);

static inline void copy_cleanup(struct copy **copy)
{
        copy_unref(*copy);
}

#define AUTO_COPY __attribute__((cleanup(copy_cleanup)))
