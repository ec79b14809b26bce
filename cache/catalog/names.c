/* N1: a removal is durable before names_remove() returns, or else the catalog is discarded.
 * N2: a job queued before a discard never reaches the database that follows it.
 * N3: queued rows take at most MAX_QUEUED_BYTES and one row more.
 *
 * A row is keyed by its folder, with the final slash, and its name. So a folder's children share
 * one key, and a tree is one range of keys. */
#include "cache/names.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"
#include "cache/catalog.h"

#define MAX_QUEUED_BYTES (4 * MIB)
#define PATIENCE_NS (10 * SECOND_NS)
#define ABSENT_ROWS_BETWEEN_TRIMS 2048
#define CHILDREN_PER_PAGE 2048

static const char schema[] =
        "CREATE TABLE IF NOT EXISTS names (folder BLOB NOT NULL, name BLOB NOT NULL,"
        " part INTEGER NOT NULL, inode INTEGER NOT NULL, stamp INTEGER NOT NULL,"
        " outdated INTEGER NOT NULL, record BLOB NOT NULL);"
        "CREATE UNIQUE INDEX IF NOT EXISTS names_by_path ON names (folder, name, part);"
        "CREATE INDEX IF NOT EXISTS names_by_inode ON names (inode, stamp);"
        "SELECT folder, name, part, inode, stamp, outdated, record FROM names LIMIT 0";

struct names {
        struct catalog *catalog;
        unsigned absent_rows; /* the writer thread's */

        pthread_mutex_t lock; /* Guards changes to the rest. */
        pthread_cond_t drained;
        size_t queued_bytes;
        bool stalled;
        atomic_bool empty; /* Only if there is no row, and none on its way. */
        atomic_uint discards;
};

struct names_job {
        struct catalog_job job;
        struct names *names;
        unsigned discards;
        size_t size_bytes;
        struct name_row row;
        struct name_removal removal;
        char path[]; /* and then the row's bytes */
};

/* The parameters of every statement about a removal. Those that do not apply are NULL. */
enum {
        KEY_SELF = 0,
        KEY_INODES = 2,
        KEY_PARENT = 4,
        KEY_TREE = 6,
        KEY_COUNT = 8
};

struct removal_keys {
        struct database_value values[KEY_COUNT];
        char parent[PATH_BYTES];
        char first[PATH_BYTES + 1];
        char beyond[PATH_BYTES + 1];
};

static void split(const char *path, struct database_value key[2])
{
        const char *name = strrchr(path, '/') + 1;

        key[0] = VALUE_BLOB(path, (size_t)(name - path));
        key[1] = VALUE_BLOB(name, strlen(name));
}

static struct database_value folder_key(char key[PATH_BYTES + 1], const char *folder, char end)
{
        size_t length = folder[1] ? strlen(folder) : 0;

        *(char *)mempcpy(key, folder, length) = end;
        return VALUE_BLOB(key, length + 1);
}

static void make_keys(struct removal_keys *keys, const struct name_removal *removal)
{
        memset(keys->values, 0, sizeof(keys->values));
        for (size_t i = 0; i < ARRAY_LENGTH(removal->inodes); i++)
                if (removal->inodes[i])
                        keys->values[KEY_INODES + i] = VALUE_NUMBER(removal->inodes[i]);
        if (!removal->path)
                return;
        split(removal->path, &keys->values[KEY_SELF]);
        if (removal->parent) {
                path_parent(keys->parent, removal->path);
                split(keys->parent, &keys->values[KEY_PARENT]);
        }
        if (removal->tree) {
                keys->values[KEY_TREE] = folder_key(keys->first, removal->path, '/');
                keys->values[KEY_TREE + 1] = folder_key(keys->beyond, removal->path, '/' + 1);
        }
}

static int note_row(void *context, const struct database_value *columns, unsigned count)
{
        *(bool *)context = true;
        return 0;
}

/* Returns 1 if the statement gives a row. */
static int probe(struct names *names, const char *sql, const struct database_value *values,
                 unsigned count)
{
        bool found = false;
        int result = catalog_query(names->catalog, CATALOG_NAMES_DISK,
                                   &(struct database_query){sql, values, count, note_row, &found});

        return result < 0 ? result : found;
}

struct names *names_create(struct catalog *catalog)
{
        struct names *names = calloc(1, sizeof(*names));

        if (!names)
                return NULL;
        names->catalog = catalog;
        pthread_mutex_init(&names->lock, NULL);
        pthread_cond_init(&names->drained, NULL);
        catalog_define(catalog, CATALOG_NAMES_DISK, schema);
        names->empty = probe(names, "SELECT 1 FROM names LIMIT 1", NULL, 0) == 0;
        return names;
}

void names_destroy(struct names *names)
{
        if (!names)
                return;
        names_wait(names);
        pthread_mutex_lock(&names->lock);
        while (names->queued_bytes)
                pthread_cond_wait(&names->drained, &names->lock);
        pthread_mutex_unlock(&names->lock);
        pthread_cond_destroy(&names->drained);
        pthread_mutex_destroy(&names->lock);
        free(names);
}

struct row_reader {
        enum name_part part;
        int (*found)(void *context, const struct name_row *row);
        void *context;
};

static int read_row(void *context, const struct database_value *columns, unsigned count)
{
        const struct row_reader *reader = context;

        return reader->found(reader->context, &(struct name_row){.part = reader->part,
                                                                 .outdated = columns[0].number,
                                                                 .bytes = columns[1].bytes,
                                                                 .length = columns[1].length});
}

int names_read(struct names *names, const char *path, enum name_part part,
               int (*found)(void *context, const struct name_row *row), void *context)
{
        static const char sql[] =
                "SELECT outdated, record FROM names WHERE folder = ?1 AND name = ?2 AND part = ?3";
        struct database_value values[3] = {[2] = VALUE_NUMBER(part)};
        struct row_reader reader = {part, found, context};

        if (names->empty)
                return 0;
        split(path, values);
        return catalog_query(names->catalog, CATALOG_NAMES_DISK,
                             &(struct database_query){sql, values, 3, read_row, &reader});
}

struct child_reader {
        int (*found)(void *context, const char *name, size_t length);
        void *context;
        unsigned count;
        char last[PATH_BYTES];
        size_t last_length;
};

static int read_child(void *context, const struct database_value *columns, unsigned count)
{
        struct child_reader *reader = context;

        if (columns[0].length == 0 || columns[0].length >= sizeof(reader->last))
                return -EUCLEAN;
        reader->count++;
        reader->last_length = columns[0].length;
        memcpy(reader->last, columns[0].bytes, reader->last_length);
        return reader->found(reader->context, reader->last, reader->last_length);
}

int names_children(struct names *names, const char *folder,
                   int (*found)(void *context, const char *name, size_t length), void *context)
{
        static const char sql[] = "SELECT name FROM names WHERE folder = ?1 AND name > ?2"
                                  " AND part = 0 AND inode <> 0 ORDER BY name LIMIT ?3";
        struct child_reader reader = {found, context, .count = CHILDREN_PER_PAGE};
        char key[PATH_BYTES + 1];
        int result = 0;

        while (!names->empty && result == 0 && reader.count == CHILDREN_PER_PAGE) {
                struct database_value values[] = {folder_key(key, folder, '/'),
                                                  VALUE_BLOB(reader.last, reader.last_length),
                                                  VALUE_NUMBER(CHILDREN_PER_PAGE)};

                reader.count = 0;
                result = catalog_query(
                        names->catalog, CATALOG_NAMES_DISK,
                        &(struct database_query){sql, values, 3, read_child, &reader});
        }
        return result;
}

static void discard(struct names *names, int error)
{
        AUTO_LOCK(&names->lock);

        if (names->empty)
                return;
        log_warning("The catalog cannot record a change (%s), so it is started afresh",
                    error_text(error));
        names->discards++;
        catalog_discard(names->catalog, CATALOG_NAMES_DISK);
        names->empty = true;
}

static int run_write(struct catalog_job *catalog_job, struct database *database)
{
        struct names_job *job = CONTAINER_OF(catalog_job, struct names_job, job);
        const struct name_row *row = &job->row;
        struct database_value key[2];
        int result = 0;

        if (job->discards != job->names->discards)
                return 0;
        if (row->linked)
                result = DATABASE_CHANGE(database,
                                         "DELETE FROM names WHERE inode = ?1 AND stamp <> ?2",
                                         VALUE_NUMBER(row->inode), VALUE_NUMBER(row->stamp_ns));
        else if (!row->inode && job->names->absent_rows++ % ABSENT_ROWS_BETWEEN_TRIMS == 0)
                result = DATABASE_CHANGE(database,
                                         "DELETE FROM names WHERE rowid IN (SELECT rowid FROM names"
                                         " WHERE inode = 0 ORDER BY stamp DESC LIMIT -1 OFFSET ?1)",
                                         VALUE_NUMBER(NAMES_MAX_ABSENT));
        if (result < 0)
                return result;
        split(job->path, key);
        return DATABASE_CHANGE(database, "REPLACE INTO names VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
                               key[0], key[1], VALUE_NUMBER(row->part), VALUE_NUMBER(row->inode),
                               VALUE_NUMBER(row->stamp_ns), VALUE_NUMBER(row->outdated),
                               VALUE_BLOB(row->bytes, row->length));
}

static int run_removal(struct catalog_job *catalog_job, struct database *database)
{
        static const struct database_query steps[] = {
                {"DELETE FROM names WHERE folder = ?1 AND name = ?2", .value_count = 2},
                {"DELETE FROM names WHERE inode IN (?3, ?4)", .value_count = 4},
                {"DELETE FROM names WHERE folder = ?5 AND name = ?6 AND (part = 1 OR inode = 0)",
                 .value_count = 6},
                {"UPDATE names SET outdated = 1 WHERE folder = ?5 AND name = ?6", .value_count = 6},
                {"DELETE FROM names WHERE folder >= ?7 AND folder < ?8", .value_count = 8},
        };
        struct names_job *job = CONTAINER_OF(catalog_job, struct names_job, job);
        struct removal_keys keys;
        int result = 0;

        make_keys(&keys, &job->removal);
        for (size_t i = 0; i < ARRAY_LENGTH(steps) && result == 0; i++) {
                struct database_query query = steps[i];

                query.values = keys.values;
                result = database_run(database, &query);
        }
        return result;
}

static void finish_job(struct catalog_job *catalog_job, int result)
{
        AUTO_FREE struct names_job *job = CONTAINER_OF(catalog_job, struct names_job, job);
        struct names *names = job->names;

        if (result < 0 && job->job.run == run_removal)
                discard(names, result);

        AUTO_LOCK(&names->lock);
        names->queued_bytes -= job->size_bytes;
        if (names->queued_bytes == 0) {
                names->stalled = false;
                pthread_cond_broadcast(&names->drained);
        }
}

/* Takes either a row or a removal. */
static int submit(struct names *names, const char *path, const struct name_row *row,
                  const struct name_removal *removal)
{
        size_t path_bytes = path ? strlen(path) + 1 : 0;
        size_t size_bytes = sizeof(struct names_job) + path_bytes + (row ? row->length : 0);
        AUTO_FREE struct names_job *job = calloc(1, size_bytes);

        if (!job)
                return -ENOMEM;
        job->names = names;
        job->size_bytes = size_bytes;
        if (path)
                memcpy(job->path, path, path_bytes);
        if (row) {
                job->job = (struct catalog_job){.run = run_write, .done = finish_job};
                job->row = *row;
                job->row.bytes = memcpy(job->path + path_bytes, row->bytes, row->length);
        } else {
                job->job = (struct catalog_job){run_removal, finish_job, .durable = true};
                job->removal = *removal;
                job->removal.path = path ? job->path : NULL;
        }

        AUTO_LOCK(&names->lock);
        if (names->stalled)
                return -EIO;
        if (row && names->queued_bytes >= MAX_QUEUED_BYTES)
                return -EAGAIN;
        job->discards = names->discards;
        int result = catalog_submit(names->catalog, CATALOG_NAMES_DISK, &job->job);
        if (result < 0)
                return result;
        take_pointer(&job);
        names->queued_bytes += size_bytes;
        if (row)
                names->empty = false;
        return 0;
}

int names_write(struct names *names, const char *path, const struct name_row *row)
{
        return submit(names, path, row, NULL);
}

/* Returns false if jobs that were queued before the call may still be waiting. */
static bool drain(struct names *names, bool only_own)
{
        pthread_mutex_lock(&names->lock);
        bool stalled = names->stalled;
        bool idle = names->queued_bytes == 0;
        pthread_mutex_unlock(&names->lock);
        if (stalled || (idle && only_own))
                return !stalled;

        int result = catalog_wait(names->catalog, CATALOG_NAMES_DISK, CATALOG_COMMITTED,
                                  clock_monotonic_ns() + PATIENCE_NS);
        AUTO_LOCK(&names->lock);
        if (result == -ETIMEDOUT && names->queued_bytes)
                names->stalled = true;
        return result == 0 || names->queued_bytes == 0;
}

void names_wait(struct names *names)
{
        drain(names, false);
}

static int remove_rows(struct names *names, const struct name_removal *removal)
{
        static const char sql[] =
                "SELECT 1 WHERE EXISTS (SELECT 1 FROM names WHERE folder = ?1 AND name = ?2)"
                " OR EXISTS (SELECT 1 FROM names WHERE inode IN (?3, ?4))"
                " OR EXISTS (SELECT 1 FROM names WHERE folder = ?5 AND name = ?6 AND outdated = 0)"
                " OR EXISTS (SELECT 1 FROM names WHERE folder >= ?7 AND folder < ?8)";
        struct removal_keys keys;
        int result;

        /* Looking first spares most changes a sync. */
        make_keys(&keys, removal);
        if (drain(names, true) && probe(names, sql, keys.values, KEY_COUNT) == 0)
                return 0;
        int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;
        while ((result = submit(names, removal->path, NULL, removal)) == -EAGAIN &&
               clock_monotonic_ns() < deadline_ns)
                names_wait(names);
        if (result < 0)
                return result;
        return drain(names, true) ? 0 : -ETIMEDOUT;
}

void names_remove(struct names *names, const struct name_removal *removal)
{
        int result = names->empty ? 0 : remove_rows(names, removal);

        if (result < 0) {
                discard(names, result);
                /* Until the database is gone, a later worker would trust it. */
                names_wait(names);
        }
}
