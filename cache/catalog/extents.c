#include "extents.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/cleanup.h"
#include "base/table.h"

#define COMMIT_WAIT_NS (30 * SECOND_NS)
#define MAX_VALUES 17
/* Those of a file of 256 KiB. Longer rows would slow the load, which reads them all. */
#define MAX_ROW_SUMS_BYTES 256
#define COPY_COLUMNS                                                                               \
        "id, inode, size, mtime, ctime, seal, present, rule, uid, pinned, priority, quota, "       \
        "user_quota, expire, digest"
#define SELECT_COPIES "SELECT " COPY_COLUMNS " FROM copies "
#define DIGEST_COLUMN 14
#define PATH_COLUMN 15

struct change {
        STAILQ_ENTRY(change) link;
        const char *sql;
        unsigned value_count;
        struct database_value values[MAX_VALUES];
        char blobs[];
};

struct extents_batch {
        struct catalog_job job;
        struct catalog *catalog;
        unsigned disk;
        STAILQ_HEAD(, change) changes;
        atomic_uint references;
        atomic_int result; /* -EINPROGRESS until it is known */
};

void extents_define(struct catalog *catalog, unsigned disk)
{
        catalog_define(catalog, disk,
                       "CREATE TABLE IF NOT EXISTS copies (id INTEGER PRIMARY KEY, inode INTEGER,"
                       " size INTEGER, mtime INTEGER, ctime INTEGER, seal INTEGER, present BLOB,"
                       " path BLOB, rule INTEGER, uid INTEGER, pinned INTEGER, priority INTEGER,"
                       " quota INTEGER, user_quota INTEGER, expire INTEGER, digest INTEGER,"
                       " sums BLOB);"
                       "CREATE INDEX IF NOT EXISTS copies_by_path ON copies (path);"
                       "CREATE INDEX IF NOT EXISTS copies_by_inode ON copies (inode);"
                       "CREATE TABLE IF NOT EXISTS advice (part INTEGER PRIMARY KEY, data BLOB);"
                       "CREATE TABLE IF NOT EXISTS extents (copy INTEGER, position INTEGER,"
                       " sums BLOB, UNIQUE (copy, position));"
                       "SELECT " COPY_COLUMNS ", path, sums FROM copies LIMIT 0;"
                       "SELECT part, data FROM advice LIMIT 0;"
                       "SELECT copy, position, sums FROM extents LIMIT 0;");
}

/* SQLite keeps no checksums, and a wrong bit in these would have a file with holes, or another
 * file's data, lent unread. */
static uint32_t digest_of(const struct extents_row *row)
{
        uint64_t seed = hash_bytes(&row->version, sizeof(row->version), row->id);

        return (uint32_t)hash_bytes(row->present, row->present_bytes, seed);
}

struct visitor {
        extents_visit *visit;
        void *context;
};

static int visit_copy(void *context, const struct database_value *columns, unsigned count)
{
        const struct visitor *visitor = context;
        struct extents_row row = {
                .id = (uint64_t)columns[0].number,
                .version = {(uint64_t)columns[1].number, (uint64_t)columns[2].number,
                            columns[3].number, columns[4].number},
                .seal = (uint32_t)columns[5].number,
                .present = columns[6].bytes,
                .present_bytes = columns[6].length,
                .treatment = {.rule_id = (uint32_t)columns[7].number,
                              .pinned = columns[9].number,
                              .priority = (int)columns[10].number,
                              .quota_bytes = (uint64_t)columns[11].number,
                              .user_quota_bytes = (uint64_t)columns[12].number,
                              .expire_ns = columns[13].number},
                .user = (uint32_t)columns[8].number,
        };
        AUTO_FREE char *path = NULL;

        if (columns[DIGEST_COLUMN].number != digest_of(&row))
                return -EUCLEAN;
        if (count > PATH_COLUMN) {
                const struct database_value *recorded = &columns[PATH_COLUMN];

                if (!recorded->length || memchr(recorded->bytes, 0, recorded->length))
                        return -EUCLEAN;
                row.path = path = strndup(recorded->bytes, recorded->length);
                if (!path)
                        return -ENOMEM;
        }
        return columns[0].number > 0 ? visitor->visit(visitor->context, &row) : -EUCLEAN;
}

static int query_copies(struct catalog *catalog, unsigned disk, const char *sql, uint64_t key,
                        struct visitor visitor)
{
        struct database_query query = {sql, &VALUE_NUMBER(key), 1, visit_copy, &visitor};

        return catalog_query(catalog, disk, &query);
}

int extents_page(struct catalog *catalog, unsigned disk, uint64_t after_id, extents_visit *visit,
                 void *context)
{
        return query_copies(catalog, disk, SELECT_COPIES "WHERE id > ?1 ORDER BY id LIMIT 2000",
                            after_id, (struct visitor){visit, context});
}

/* "0" is the byte after "/", so it ends what lies below a folder. */
int extents_page_tree(struct catalog *catalog, unsigned disk, const char *tree,
                      const char *after_path, uint64_t after_id, extents_visit *visit,
                      void *context)
{
        struct visitor visitor = {visit, context};
        struct database_value values[] = {VALUE_BLOB(after_path, strlen(after_path)),
                                          VALUE_NUMBER(after_id), VALUE_BLOB(tree, strlen(tree))};
        struct database_query query = {"SELECT " COPY_COLUMNS
                                       ", path FROM copies WHERE (path, id) > (?1, ?2)"
                                       " AND path < CAST(rtrim(?3, '/') || '0' AS BLOB)"
                                       " ORDER BY path, id LIMIT 500",
                                       values, ARRAY_LENGTH(values), visit_copy, &visitor};

        return catalog_query(catalog, disk, &query);
}

int extents_of_inode(struct catalog *catalog, unsigned disk, uint64_t inode, extents_visit *visit,
                     void *context)
{
        return query_copies(catalog, disk, SELECT_COPIES "WHERE inode = ?1", inode,
                            (struct visitor){visit, context});
}

bool extents_row_holds_sums(uint32_t index, size_t length)
{
        return index == 0 && length <= MAX_ROW_SUMS_BYTES;
}

struct wanted_sums {
        void *sums;
        size_t length;
        bool found;
};

static int take_sums(void *context, const struct database_value *columns, unsigned count)
{
        struct wanted_sums *wanted = context;

        wanted->found = columns[0].length == wanted->length;
        if (wanted->found)
                memcpy(wanted->sums, columns[0].bytes, wanted->length);
        return 0;
}

int extents_load_sums(struct catalog *catalog, unsigned disk, uint64_t id, uint32_t index,
                      void *sums, size_t length)
{
        struct wanted_sums wanted = {sums, length, false};
        struct database_value key[] = {VALUE_NUMBER(id), VALUE_NUMBER(index)};
        const char *sql = extents_row_holds_sums(index, length)
                                  ? "SELECT sums FROM copies WHERE id = ?1 AND ?2 = 0"
                                  : "SELECT sums FROM extents WHERE copy = ?1 AND position = ?2";
        struct database_query query = {sql, key, ARRAY_LENGTH(key), take_sums, &wanted};
        int error = catalog_query(catalog, disk, &query);

        if (error)
                return error;
        return wanted.found ? 0 : -ENOENT;
}

static uint64_t advice_key(unsigned kind, unsigned part)
{
        return (uint64_t)kind << 32 | part;
}

struct advice_visitor {
        int (*visit)(void *context, const void *data, size_t length);
        void *context;
        bool found;
};

static int visit_advice(void *context, const struct database_value *columns, unsigned count)
{
        struct advice_visitor *visitor = context;

        visitor->found = columns[0].length > 0;
        return visitor->found
                       ? visitor->visit(visitor->context, columns[0].bytes, columns[0].length)
                       : 0;
}

int extents_load_advice(struct catalog *catalog, unsigned disk, unsigned kind,
                        int (*visit)(void *context, const void *data, size_t length), void *context)
{
        struct advice_visitor visitor = {visit, context, true};
        int error = 0;

        for (unsigned part = 0; visitor.found && !error; part++) {
                struct database_query query = {"SELECT data FROM advice WHERE part = ?1",
                                               &VALUE_NUMBER(advice_key(kind, part)), 1,
                                               visit_advice, &visitor};

                visitor.found = false;
                error = catalog_query(catalog, disk, &query);
        }
        return error;
}

static int run_changes(struct catalog_job *job, struct database *database)
{
        struct extents_batch *batch = CONTAINER_OF(job, struct extents_batch, job);
        struct change *change;

        STAILQ_FOREACH (change, &batch->changes, link) {
                struct database_query query = {.sql = change->sql,
                                               .values = change->values,
                                               .value_count = change->value_count};
                int error = database_run(database, &query);

                if (error)
                        return error;
        }
        return 0;
}

void extents_detach(struct extents_batch *batch)
{
        struct change *next;

        if (!batch || atomic_fetch_sub(&batch->references, 1) > 1)
                return;
        for (struct change *change = STAILQ_FIRST(&batch->changes); change; change = next) {
                next = STAILQ_NEXT(change, link);
                free(change);
        }
        free(batch);
}

static void note_result(struct catalog_job *job, int result)
{
        struct extents_batch *batch = CONTAINER_OF(job, struct extents_batch, job);

        batch->result = result;
        extents_detach(batch);
}

struct extents_batch *extents_begin(struct catalog *catalog, unsigned disk)
{
        struct extents_batch *batch = malloc(sizeof(*batch));

        if (!batch)
                return NULL;
        *batch = (struct extents_batch){.job = {.run = run_changes, .done = note_result},
                                        .catalog = catalog,
                                        .disk = disk,
                                        .references = 1,
                                        .result = -EINPROGRESS};
        STAILQ_INIT(&batch->changes);
        return batch;
}

void extents_fail(struct extents_batch *batch, int error)
{
        if (batch)
                batch->result = error;
}

static void add_change(struct extents_batch *batch, const char *sql,
                       const struct database_value *values, unsigned count)
{
        size_t blob_bytes = 0;

        for (unsigned i = 0; i < count; i++)
                blob_bytes += values[i].length;
        struct change *change = batch ? malloc(sizeof(*change) + blob_bytes) : NULL;
        if (!change) {
                extents_fail(batch, -ENOMEM);
                return;
        }
        char *blob = change->blobs;
        change->sql = sql;
        change->value_count = count;
        for (unsigned i = 0; i < count; i++) {
                change->values[i] = values[i];
                if (values[i].length) {
                        change->values[i].bytes = memcpy(blob, values[i].bytes, values[i].length);
                        blob += values[i].length;
                }
        }
        STAILQ_INSERT_TAIL(&batch->changes, change, link);
}

void extents_save(struct extents_batch *batch, const struct extents_row *row)
{
        struct database_value values[MAX_VALUES] = {
                VALUE_NUMBER(row->id),
                VALUE_NUMBER(row->version.inode),
                VALUE_NUMBER(row->version.size_bytes),
                VALUE_NUMBER(row->version.mtime_ns),
                VALUE_NUMBER(row->version.ctime_ns),
                VALUE_NUMBER(row->seal),
                VALUE_BLOB(row->present, row->present_bytes),
                row->path ? VALUE_BLOB(row->path, strlen(row->path)) : VALUE_NULL,
                VALUE_NUMBER(row->treatment.rule_id),
                VALUE_NUMBER(row->user),
                VALUE_NUMBER(row->treatment.pinned),
                VALUE_NUMBER(row->treatment.priority),
                VALUE_NUMBER(row->treatment.quota_bytes),
                VALUE_NUMBER(row->treatment.user_quota_bytes),
                VALUE_NUMBER(row->treatment.expire_ns),
                VALUE_NUMBER(digest_of(row)),
                row->sums ? VALUE_BLOB(row->sums, row->sums_bytes) : VALUE_NULL,
        };

        add_change(batch,
                   "INSERT INTO copies VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8,"
                   " ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17) ON CONFLICT (id)"
                   " DO UPDATE SET ctime = ?5, seal = ?6, present = ?7, path = coalesce(?8, path),"
                   " rule = ?9, uid = ?10, pinned = ?11, priority = ?12, quota = ?13,"
                   " user_quota = ?14, expire = ?15, digest = ?16, sums = coalesce(?17, sums)",
                   values, ARRAY_LENGTH(values));
}

void extents_move_tree(struct extents_batch *batch, const char *from, const char *to)
{
        struct database_value values[] = {VALUE_BLOB(from, strlen(from)),
                                          VALUE_BLOB(to, strlen(to))};

        add_change(batch,
                   "UPDATE copies SET path = CAST(?2 || substr(path, length(?1) + 1) AS BLOB)"
                   " WHERE path >= CAST(?1 || '/' AS BLOB) AND path < CAST(?1 || '0' AS BLOB)",
                   values, ARRAY_LENGTH(values));
}

void extents_remove(struct extents_batch *batch, uint64_t id)
{
        add_change(batch, "DELETE FROM copies WHERE id = ?1", &VALUE_NUMBER(id), 1);
        add_change(batch, "DELETE FROM extents WHERE copy = ?1", &VALUE_NUMBER(id), 1);
}

void extents_save_sums(struct extents_batch *batch, uint64_t id, uint32_t index, const void *sums,
                       size_t length)
{
        struct database_value values[] = {VALUE_NUMBER(id), VALUE_NUMBER(index),
                                          VALUE_BLOB(sums, length)};

        if (!extents_row_holds_sums(index, length))
                add_change(batch, "INSERT OR REPLACE INTO extents VALUES (?1, ?2, ?3)", values,
                           ARRAY_LENGTH(values));
}

void extents_remove_sums(struct extents_batch *batch, uint64_t id, uint32_t index)
{
        struct database_value key[] = {VALUE_NUMBER(id), VALUE_NUMBER(index)};

        add_change(batch, "DELETE FROM extents WHERE copy = ?1 AND position = ?2", key,
                   ARRAY_LENGTH(key));
}

void extents_save_advice(struct extents_batch *batch, unsigned kind, unsigned part,
                         const void *data, size_t length)
{
        struct database_value values[] = {VALUE_NUMBER(advice_key(kind, part)),
                                          VALUE_BLOB(data, length)};

        add_change(batch, "INSERT OR REPLACE INTO advice VALUES (?1, ?2)", values,
                   ARRAY_LENGTH(values));
}

void extents_remove_advice(struct extents_batch *batch, unsigned kind, unsigned first_part)
{
        struct database_value range[] = {VALUE_NUMBER(advice_key(kind, first_part)),
                                         VALUE_NUMBER(advice_key(kind + 1, 0))};

        add_change(batch, "DELETE FROM advice WHERE part >= ?1 AND part < ?2", range,
                   ARRAY_LENGTH(range));
}

void extents_submit(struct extents_batch *batch, enum catalog_level level)
{
        if (!batch || batch->result != -EINPROGRESS)
                return;
        if (STAILQ_EMPTY(&batch->changes)) {
                batch->result = 0;
                return;
        }
        batch->job.durable = level == CATALOG_DURABLE;
        batch->references++;
        int error = catalog_submit(batch->catalog, batch->disk, &batch->job);
        if (error) {
                batch->references--;
                batch->result = error;
        }
}

int extents_finish(struct extents_batch *batch)
{
        if (!batch)
                return -ENOMEM;
        if (batch->result == -EINPROGRESS)
                (void)catalog_wait(batch->catalog, batch->disk, CATALOG_COMMITTED,
                                   clock_monotonic_ns() + COMMIT_WAIT_NS);
        int result = batch->result;
        extents_detach(batch);
        return result;
}
