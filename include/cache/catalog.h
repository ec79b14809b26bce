/* What is known about the cache, in one SQLite database on each disk. It can be lost at any time.
 *
 * A disk's database describes the files on that disk, so removing any disk costs only its own
 * data. Names live on CATALOG_NAMES_DISK. Each database has one writer, on a thread of its own.
 *
 * C1: the jobs of one disk run in the order of submission, and commit in that order.
 * C2: if a job is refused or fails to commit, later ones still run. A user whose job takes
 *     something back (a removal, an invalidation) must handle that: see catalog_discard().
 * C3: no call waits for a disk without a deadline. */
#pragma once

#include "base/failure.h"
#include "cache/counters.h"
#include "policy/database.h"

#define CATALOG_NAMES_DISK 0
/* Covers every user's tables. Changing one needs a new number and a step in the migration. */
#define CATALOG_FORMAT 1

struct catalog;
struct store;

/* Fails only for a newer format or without memory. A damaged database is set aside and rebuilt;
 * on a full or failed disk there is none until the disk recovers. */
int catalog_open(struct store *store, struct counters *counters, struct catalog **catalog,
                 struct failure *failure);
/* Runs what is queued and makes it durable. Takes NULL. */
void catalog_close(struct catalog *catalog);

/* Contributes a schema: static text of "CREATE ... IF NOT EXISTS" statements, and of queries that
 * fail unless the tables have their columns. Each user calls this once for each disk it uses,
 * before its first job or query. It is applied now and to every rebuilt database. */
void catalog_define(struct catalog *catalog, unsigned disk, const char *schema);

/* Rises whenever the disk's database has been replaced by an empty one: all that was recorded is
 * gone. It is 0 at first, unless that happened while opening. Never blocks. */
uint64_t catalog_losses(struct catalog *catalog, unsigned disk);
/* Gives up all that the disk's database holds, for a user that could not record a removal.
 * Queries fail from now until it is empty, and catalog_losses() rises. That holds for later workers
 * too, but not beyond the mount. Never blocks. */
void catalog_discard(struct catalog *catalog, unsigned disk);

struct catalog_job {
        /* Runs at most once, on the writer's thread, in a transaction shared with other jobs.
         * Return the first error of database_run(): it rolls back and fails the whole batch.
         * -EUCLEAN has the database rebuilt. */
        int (*run)(struct catalog_job *job, struct database *database);
        /* Called once on the same thread, with 0 once committed (and synced, if durable), or
         * with an error, such as -ENODEV while there is no database. May free the job and submit
         * others, but not wait for the catalog. */
        void (*done)(struct catalog_job *job, int result);
        bool durable;
        struct catalog_job *next; /* the catalog's */
};

/* Never blocks. On 0 the job is the catalog's until done(). -EAGAIN if the queue is full, which
 * catalog_wait() cures. Jobs commit within about 50 ms, at once if someone waits. */
int catalog_submit(struct catalog *catalog, unsigned disk, struct catalog_job *job);

enum catalog_level {
        CATALOG_COMMITTED, /* Queries see it, and it survives a kill. */
        CATALOG_DURABLE,   /* It survives a power cut. */
};

/* Waits until done() has returned for every job submitted so far. deadline_ns is monotonic.
 * Returns -ETIMEDOUT, or an error if a batch failed during the wait or there is no database.
 * Only done() tells the fate of one particular job. */
int catalog_wait(struct catalog *catalog, unsigned disk, enum catalog_level level,
                 int64_t deadline_ns);

/* Reads what is committed, on a reader connection. The rows are gathered first, and then row()
 * runs on the calling thread with nothing held; so page through big tables with LIMIT, a few
 * thousand rows at a time (-E2BIG beyond 64 MiB). -ENODEV while there is no database; on any
 * error, go on as if nothing were recorded. row() may return -EUCLEAN for a row that makes no
 * sense, which has the database rebuilt. */
int catalog_query(struct catalog *catalog, unsigned disk, const struct database_query *query);
