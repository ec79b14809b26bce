/* The store's insides. No lock here is held across disk I/O, and only a pool's is taken inside one.
 */
#pragma once

#include <sys/queue.h>

#include "base/clock.h"
#include "base/table.h"
#include "cache/store_call.h"
#include "folder.h"

/* Each worker takes this many ids for itself. */
#define IDS_PER_WORKER (UINT64_C(1) << 40)
#define FILE_PATH_BYTES 40
#define OPEN_FILE_EPOCHS 256

/* Guarded by the store's space_mutex. */
struct space {
        uint64_t limit_bytes;
        uint64_t capacity_bytes; /* free space and our own use together */
        uint64_t total_bytes;    /* of the filesystem */
        uint64_t free_bytes;     /* as last measured, less a margin and what was granted since */
        uint64_t data_bytes;
        uint64_t catalog_bytes;
        uint64_t folder_bytes;
        uint64_t lingering_bytes; /* part of data_bytes */
        dev_t device;
        bool granted; /* since the last measurement */
};

struct residents {
        pthread_mutex_t mutex;
        struct table table;
        TAILQ_HEAD(, resident) by_age; /* oldest first */
};

struct disk {
        struct store *store;
        const char *path;
        struct pool *pool;
        atomic_int folder_fd; /* Once set, its number stays. */
        _Atomic uint64_t id;
        _Atomic enum disk_state state;
        atomic_uint stuck_calls;
        atomic_uint block_bytes;
        atomic_bool direct_refused;
        atomic_bool honours_nowait;
        atomic_uint transfer_count;           /* in rings now */
        atomic_bool is_quick;                 /* by its last small read */
        _Atomic uint64_t recorded_id_ceiling; /* as an earlier worker left it */
        atomic_bool ids_recorded;
        atomic_bool folder_changed[STORE_FOLDERS];
        struct space space;
        struct residents residents;

        pthread_mutex_t lingering_mutex;
        struct table lingering; /* lingering_mutex */
        int notify_fd;          /* lingering_mutex */

        pthread_t monitor;
        bool has_monitor;
        uint64_t folder_bytes[STORE_FOLDERS]; /* the one inspection in progress */
};

struct open_file {
        struct table_entry entry;
        TAILQ_ENTRY(open_file) by_use;
        struct task closing;
        struct disk *disk;
        uint64_t id;
        int fd;
        int flags; /* as asked for, even where the filesystem refused O_DIRECT */
        struct open_file *next_closing;
        atomic_uint references;
};

struct open_files {
        pthread_mutex_t mutex;
        struct table table;
        TAILQ_HEAD(, open_file) by_use; /* oldest first */
        unsigned limit;
        uint64_t epochs[OPEN_FILE_EPOCHS]; /* rise when a file of that hash is forgotten */
};

struct store {
        const struct settings *settings;
        struct source_identity identity;
        _Atomic int64_t deadline_ns;
        char io_uring_reason[128];
        uint64_t first_id;
        _Atomic uint64_t next_id;
        atomic_bool kept_for_ever;
        pthread_mutex_t space_mutex;
        struct open_files open_files;

        pthread_mutex_t closing_mutex;
        pthread_cond_t closing_began;
        bool closing; /* closing_mutex */

        unsigned disk_count;
        struct disk disks[SETTINGS_MAX_DISKS];
};

/* disk.c */
void disk_set_state(struct disk *disk, enum disk_state state, int error);
/* Changes the disk's state as this result demands, and returns it. */
int64_t disk_judge(struct disk *disk, int64_t result);
/* Runs the call whatever the disk's state, and does not judge its result. */
int64_t disk_call(struct disk *disk, struct store_call *call, int64_t timeout_ns);

/* monitor.c */
/* Measures the disk, mends its folder and sets its state. */
void monitor_inspect(struct disk *disk, bool first);
void *monitor_run(void *disk);

/* ids.c; both block on the disk. */
void ids_read(struct disk *disk);
int ids_record(struct disk *disk);

/* space.c */
/* Returns whether the filesystem counts as full. */
bool space_measured(struct disk *disk, const struct statvfs *status, dev_t device,
                    uint64_t folder_bytes);
void space_exhausted(struct disk *disk);
void space_linger(struct disk *disk, uint64_t bytes);
void space_end_linger(struct disk *disk, uint64_t bytes);

/* lingering.c */
/* Unlinks, and releases the bytes once the filesystem frees the file. Blocks on the disk. */
int lingering_unlink(struct disk *disk, const char *path, uint64_t bytes);
void lingering_collect(struct disk *disk);
void lingering_destroy(struct disk *disk);

/* open_files.c */
void open_files_init(struct open_files *files);
void open_files_clear(struct open_files *files);
int open_files_get(struct disk *disk, uint64_t id, int flags, struct open_file **file);
/* Takes NULL. Never blocks on the disk. */
void open_file_unref(struct open_file *file);
/* Blocks on the disk. */
void open_files_forget(struct disk *disk, uint64_t id);

/* resident.c; all but the first may block on the disk. */
void residents_init(struct residents *residents);
void residents_add(struct disk *disk, uint64_t id, int fd);
void residents_forget(struct disk *disk, uint64_t id);
void residents_expire(struct disk *disk);
void residents_destroy(struct disk *disk);

/* files.c */
void file_folder_path(char path[FILE_PATH_BYTES], unsigned folder);
/* Goes on without O_DIRECT where that is refused. */
int file_open(struct disk *disk, uint64_t id, int flags);

/* transfer.c; leaves the reason empty if io_uring works. */
void transfer_probe_io_uring(char *reason, size_t size);
