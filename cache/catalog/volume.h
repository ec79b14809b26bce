/* One disk's part of the catalog. Its mutex is never held across I/O or a user's function. */
#pragma once

#include "base/clock.h"
#include "cache/catalog.h"
#include "cache/store_call.h"

#define VOLUME_READERS 4
#define VOLUME_SCHEMAS 8
#define VOLUME_PATH_BYTES 64

struct volume {
        struct store *store;
        struct counters *counters;
        unsigned disk;
        pthread_t writer;
        _Atomic uint64_t losses;
        atomic_uint queries; /* that may still touch this volume */

        pthread_mutex_t mutex;
        pthread_cond_t work_came;
        pthread_cond_t progressed;
        pthread_cond_t reader_returned;

        /* Guarded by the mutex. */
        struct catalog_job *first_job;
        struct catalog_job *last_job;
        unsigned queued_count;
        int64_t commit_at_ns;
        uint64_t rounds_begun;
        uint64_t rounds_ended;
        uint64_t failed_round; /* the last */
        int failed_round_error;
        bool hurried;
        bool sync_wanted;
        bool closing;
        bool ended;
        bool damaged;
        bool discarded;
        bool readable;
        int open_error;
        const char *schemas[VOLUME_SCHEMAS];
        unsigned schema_count;
        struct database *idle_readers[VOLUME_READERS];
        unsigned idle_reader_count;
        unsigned busy_reader_count;

        /* The writer's own. */
        struct database *database;
        unsigned applied_schema_count;
        ino_t inode;
        int64_t retry_at_ns;
        bool was_opened;
};

struct catalog {
        unsigned volume_count;
        struct volume volumes[SETTINGS_MAX_DISKS];
};

/* volume.c; these run on the writer. */
/* Opens, closes or replaces the database as needed. Returns 0 if there is one. */
int volume_prepare(struct volume *volume);
/* Checkpoints if it is time, and counts the files against the limit. */
void volume_tidy(struct volume *volume, bool closing);
void volume_close(struct volume *volume);
/* These run on any thread. */
void volume_path(const struct volume *volume, char path[VOLUME_PATH_BYTES]);
uint64_t volume_bit(const struct volume *volume); /* in counters->discarded_catalogs */
void volume_report_damage(struct volume *volume);

/* writer.c */
void *writer_run(void *volume);

/* readers.c */
/* Stops queries, waits for those in progress, and closes their connections. */
void readers_close(struct volume *volume);
