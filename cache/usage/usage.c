/* Decides whom an open counts for. */
#include "cache/usage.h"

#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/table.h"
#include "cache/cache.h"
#include "cache/governor.h"
#include "jobs.h"
#include "rows.h"

#define NAMED_GROUP_COUNT 512
#define NAMED_GROUP_SIZE 8

/* In the region. */
struct usage_record {
        _Atomic uint64_t named_count;
        /* The hashes of the folders that preloads have named, the latest first in each group. */
        _Atomic uint64_t named[NAMED_GROUP_COUNT][NAMED_GROUP_SIZE];
        _Alignas(64) struct rows_record rows[USAGE_KIND_COUNT];
};

_Static_assert(sizeof(struct usage_record) <= USAGE_MEMORY_BYTES, "it must fit in its part");

struct usage {
        struct usage_record *record;
        pthread_mutex_t naming_lock;
        struct rows rows[USAGE_KIND_COUNT];
        struct jobs *jobs;
};

struct usage *usage_open(void *memory)
{
        AUTO_FREE struct usage *usage = calloc(1, sizeof(*usage));

        if (!usage)
                return NULL;
        usage->record = memory;
        pthread_mutex_init(&usage->naming_lock, NULL);
        for (unsigned kind = 0; kind < USAGE_KIND_COUNT; kind++) {
                usage->rows[kind].record = &usage->record->rows[kind];
                pthread_mutex_init(&usage->rows[kind].mutex, NULL);
        }
        usage->jobs = jobs_create(job_of_thread);
        return usage->jobs ? take_pointer(&usage) : NULL;
}

void usage_close(struct usage *usage)
{
        if (usage)
                jobs_destroy(usage->jobs);
        free(usage);
}

static int64_t coarse_seconds(void)
{
        struct timespec now;

        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
        return now.tv_sec;
}

static bool is_named(struct usage_record *record, const char *path, size_t length)
{
        uint64_t hash = hash_bytes(path, length, 0);

        for (unsigned i = 0; i < NAMED_GROUP_SIZE; i++)
                if (record->named[hash % NAMED_GROUP_COUNT][i] == hash)
                        return true;
        return false;
}

void usage_name_dataset(struct cache *cache, const char *folder)
{
        if (!cache->usage)
                return;

        struct usage_record *record = cache->usage->record;
        uint64_t hash = hash_bytes(folder, strlen(folder), 0), moved = hash;
        AUTO_LOCK(&cache->usage->naming_lock);

        record->named_count++;
        for (unsigned i = 0; i < NAMED_GROUP_SIZE && (i == 0 || moved != hash); i++)
                moved = atomic_exchange(&record->named[hash % NAMED_GROUP_COUNT][i], moved);
}

/* How much of a file's path is its dataset: the deepest folder that is named, or else the top-level
 * one, or else the root. */
static size_t dataset_length(struct cache *cache, const char *path)
{
        struct usage_record *record = cache->usage->record;
        const char *slash = path[0] ? strchr(path + 1, '/') : NULL;

        if (!slash)
                return path[0] ? 1 : 0;

        size_t length = MAX((size_t)(slash - path), governor_named_length(cache->governor, path));
        for (slash = path + length; record->named_count && (slash = strchr(slash + 1, '/'));)
                if (is_named(record, path, (size_t)(slash - path)))
                        length = (size_t)(slash - path);
        return length;
}

static struct usage_account attribute(struct cache *cache, uid_t uid, const char *job,
                                      const char *path)
{
        struct rows *rows = cache->usage->rows;
        int64_t now_seconds = coarse_seconds();
        char user[16];
        size_t user_length = (size_t)snprintf(user, sizeof(user), "%u", (unsigned)uid);

        return (struct usage_account){{
                [USAGE_DATASET] = rows_enter(&rows[USAGE_DATASET], uid, path,
                                             dataset_length(cache, path), now_seconds),
                [USAGE_UID] = rows_enter(&rows[USAGE_UID], uid, user, user_length, now_seconds),
                [USAGE_JOB] = rows_enter(&rows[USAGE_JOB], uid, job, strlen(job), now_seconds),
        }};
}

struct usage_account usage_attribute(struct cache *cache, const struct caller *caller,
                                     const char *path)
{
        struct job job = jobs_find(cache->usage->jobs, caller);

        return attribute(cache, caller->uid, job.name, path);
}

static void add(struct usage *usage, const struct usage_account *account, unsigned column,
                uint64_t amount)
{
        int64_t now_seconds = coarse_seconds();

        for (unsigned kind = 0; kind < USAGE_KIND_COUNT; kind++)
                rows_add(&usage->rows[kind], account->keys[kind], column, amount, now_seconds);
}

void usage_add(struct usage *usage, const struct usage_account *account, enum counter counter,
               uint64_t amount)
{
        add(usage, account, counter, amount);
}

void usage_count_preload(struct cache *cache, const struct caller *caller, const char *job,
                         const char *path, uint64_t fetched_bytes)
{
        if (!cache->usage || fetched_bytes == 0)
                return;

        struct usage_account account = job && job[0] ? attribute(cache, caller->uid, job, path)
                                                     : usage_attribute(cache, caller, path);
        add(cache->usage, &account, ROWS_PRELOADED_BYTES, fetched_bytes);
}

int usage_list(struct cache *cache, enum usage_kind kind, struct caller *viewer,
               struct usage_row **rows)
{
        bool sees_all = !viewer || governor_is_master(viewer->uid);

        return rows_list(&cache->usage->rows[kind], sees_all ? NULL : &viewer->uid, rows);
}
