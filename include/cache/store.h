/* The local disks: their folders, cache files, space and I/O. Any thread may call anything.
 *
 * T1: a file id is never reused, on any disk, also after a lost catalog or a power cut.
 * T2: every call on a disk has a deadline. -ETIMEDOUT marks the disk as failed; the call may still
 *     take effect later, but never touches the caller's memory. A failed disk gives -EIO at once.
 * T3: reserved and charged bytes, catalogs and folders together stay within the limit.
 *
 * A disk is named by its position among the --cache options. That holds for one mount only, so
 * never record it: each disk has its own catalog, which describes only the files beside it. */
#pragma once

#include "base/settings.h"
#include "cache/source.h"

#define STORE_MAX_IO_BYTES MIB
/* Smaller writes cost less in the page cache, from where a sync writes many at once. */
#define STORE_SMALL_BYTES (256 * KIB)

struct store;

/* For the keeper, before mounting: creates, checks, marks and locks every cache folder.
 * identity comes in as source_identify() sees it now, and goes out as the one to use: the recorded
 * one if the source's filesystem is not mounted. disk_fds gets cache_count descriptors, with
 * close-on-exec, which hold the locks. One is -1 if its disk is too full to make the folder; pass
 * that on, and the worker claims the folder when it can. */
int store_claim(const struct settings *settings, struct source_identity *identity, int *disk_fds,
                struct failure *failure);

/* Duplicates the descriptors. The settings must outlive the store. A full or failed disk is no
 * error. */
int store_open(const struct settings *settings, const int *disk_fds,
               const struct source_identity *identity, struct store **store,
               struct failure *failure);
/* Takes NULL. */
void store_close(struct store *store);

/* Disks. Nothing in this part or the next blocks on I/O. */

enum disk_state {
        DISK_OK,
        DISK_FULL,   /* Its filesystem has no room. Reads and removals work. */
        DISK_FAILED, /* Probed until it works again. */
};

struct disk_usage {
        const char *path;
        uint64_t id; /* stable */
        enum disk_state state;
        uint64_t limit_bytes;     /* its share of --size */
        uint64_t used_bytes;      /* everything, the next two included */
        uint64_t overhead_bytes;  /* catalog and folders */
        uint64_t lingering_bytes; /* unlinked, but still open or mapped somewhere */
        uint64_t room_bytes;      /* what store_reserve() would grant now */
};

/* While the cache is suspended every disk is reported as failed, so nothing is kept, served or
 * recorded. The calls on files still work, for those that are open by passthrough. */
bool store_is_suspended(const struct store *store);
unsigned store_disk_count(const struct store *store);
enum disk_state store_disk_state(struct store *store, unsigned disk);
/* "ok", "full" or "failed" */
const char *disk_state_name(enum disk_state state);
void store_disk_usage(struct store *store, unsigned disk, struct disk_usage *usage);
/* Sums over all disks; only the byte counts are set. */
void store_usage(struct store *store, struct disk_usage *usage);
/* NULL while io_uring is in use, else why it is not. */
const char *store_io_uring_reason(const struct store *store);

/* Space. The store counts its catalogs and folders; the caller counts file data, in footprints. */

/* What this many bytes in one extent take on the disk: whole blocks. */
uint64_t store_footprint(struct store *store, unsigned disk, uint64_t length);
/* The disk for a new file: the sound one with the most room, even if that is none. -EIO if all
 * have failed. */
int store_pick_disk(struct store *store);
/* -ENOSPC if the limit or the filesystem has no room: evict and try again. -EIO on a failed disk.
 */
int store_reserve(struct store *store, unsigned disk, uint64_t bytes);
void store_release(struct store *store, unsigned disk, uint64_t bytes);
/* Counts data that an earlier worker left (in the catalog, or an orphan), even beyond the limit.
 * Charge a disk's catalog before reserving on it. A percent or clamped limit grows with this. */
void store_charge(struct store *store, unsigned disk, uint64_t bytes);
/* How far the disk is beyond its limit: what reclaim must free before anything else fits. */
uint64_t store_excess_bytes(struct store *store, unsigned disk);

/* Files. -ENOENT means that the file is gone; -ENOSPC marks the disk as full. */

struct store_file {
        uint64_t id;
        unsigned disk;
};

struct store_file_status {
        uint64_t size_bytes;
        uint64_t allocated_bytes;
        int64_t mtime_ns;
        uint64_t inode;
};

/* Costs no I/O. Ids rise, are never 0, and fit int64_t. */
uint64_t store_new_id(struct store *store);
/* Every id below this one was given out by an earlier worker. */
uint64_t store_first_id(const struct store *store);
/* The disk that holds this id's file, or -ENOENT. */
int store_locate(struct store *store, uint64_t id);

/* Makes the file, all holes, with its final size. -EEXIST if it is there. */
int store_create(struct store *store, struct store_file file, uint64_t size_bytes);
/* The same, with all its data, for less than STORE_SMALL_BYTES: one step where there would be four,
 * each on another thread. After an error the file may be there. */
int store_create_whole(struct store *store, struct store_file file, const void *data, size_t length,
                       struct store_file_status *status);
/* Any offset; length up to STORE_MAX_IO_BYTES. Returns the count, which is short only at the end
 * of the file. *data lies in this thread's buffer, until its next store_read() or store_write(). */
ssize_t store_read(struct store *store, struct store_file file, uint64_t offset, size_t length,
                   const void **data);
/* Writes all of it or fails; length up to STORE_MAX_IO_BYTES, any offset. NULL data writes zeros.
 * Readers see it at once. What went through the page cache leaves it at store_sync(). */
int store_write(struct store *store, struct store_file file, uint64_t offset, const void *data,
                size_t length);
/* Makes these files of one disk durable. Missing ones are skipped. After an error, trust none of
 * what was written to them since their last sync. */
int store_sync(struct store *store, unsigned disk, const uint64_t *ids, size_t count);
/* These two release nothing. */
int store_punch(struct store *store, struct store_file file, uint64_t offset, uint64_t length);
int store_truncate(struct store *store, struct store_file file, uint64_t size_bytes);
/* On 0, which includes a missing file, the store releases bytes: at once, or for a file that was
 * ever lent, when its last descriptor and mapping are gone. On an error they stay counted. */
int store_unlink(struct store *store, struct store_file file, uint64_t bytes, bool was_lent);
/* Looks at the name, so it notices a file that was removed behind our back. */
int store_stat(struct store *store, struct store_file file, struct store_file_status *status);
/* Has later reads go to the file that bears the name now, in case another was put in its place. */
int store_reopen(struct store *store, struct store_file file);
/* A new read-only descriptor, without O_DIRECT and with close-on-exec, for passthrough. */
int store_open_file(struct store *store, struct store_file file, struct store_file_status *status);

/* For the orphan sweep: files are spread over this many folders on each disk. */
#define STORE_FOLDERS 256

/* The ids in one folder, in no order. The caller frees *ids. */
int store_list(struct store *store, unsigned disk, unsigned folder, uint64_t **ids, size_t *count);
