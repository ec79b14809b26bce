/* The "unix-excl" VFS keeps the WAL index on the heap. The usual mapped -shm file would turn a
 * full, failing or tampered disk into SIGBUS. */
#include "policy/database.h"

#include <errno.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/table.h"

#define VFS_NAME "unix-excl"
#define BUSY_TIMEOUT_MS 250
#define PAGE_BYTES 4096
#define WAL_FRAME_BYTES (PAGE_BYTES + 24)

struct statement {
        struct table_entry entry;
        sqlite3_stmt *prepared;
};

struct database {
        sqlite3 *connection;
        struct table statements;
        uint64_t wal_bytes;
        bool is_file_synced;
};

static int error_of(int code)
{
        if (code == SQLITE_IOERR_NOMEM)
                return -ENOMEM;
        switch (code & 0xff) {
        case SQLITE_OK:
        case SQLITE_DONE:
                return 0;
        case SQLITE_CORRUPT:
        case SQLITE_NOTADB:
                return -EUCLEAN;
        case SQLITE_FULL:
                return -ENOSPC;
        case SQLITE_NOMEM:
                return -ENOMEM;
        case SQLITE_BUSY:
        case SQLITE_LOCKED:
                return -EBUSY;
        case SQLITE_CONSTRAINT:
                return -EEXIST;
        case SQLITE_ERROR:
        case SQLITE_RANGE:
        case SQLITE_TOOBIG:
        case SQLITE_MISMATCH:
        case SQLITE_MISUSE:
                return -EINVAL;
        default:
                return -EIO;
        }
}

static int prepare(struct database *database, const char *sql, sqlite3_stmt **prepared)
{
        uint64_t hash = hash_number((uintptr_t)sql);
        struct table_entry *entry = table_find(&database->statements, hash);

        if (entry) {
                *prepared = CONTAINER_OF(entry, struct statement, entry)->prepared;
                return 0;
        }
        AUTO_FREE struct statement *statement = malloc(sizeof(*statement));
        if (!statement)
                return -ENOMEM;
        int code = sqlite3_prepare_v3(database->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                      prepared, NULL);
        if (code != SQLITE_OK)
                return error_of(code);
        statement->prepared = *prepared;
        table_insert(&database->statements, &statement->entry, hash);
        take_pointer(&statement);
        return 0;
}

static int bind_value(sqlite3_stmt *prepared, int position, const struct database_value *value)
{
        if (value->type == DATABASE_NUMBER)
                return sqlite3_bind_int64(prepared, position, value->number);
        if (value->type == DATABASE_BLOB)
                return sqlite3_bind_blob64(prepared, position, value->length ? value->bytes : "",
                                           value->length, SQLITE_STATIC);
        return sqlite3_bind_null(prepared, position);
}

static int deliver_row(sqlite3_stmt *prepared, const struct database_query *query)
{
        struct database_value columns[DATABASE_MAX_COLUMNS];
        int count = sqlite3_column_count(prepared);

        if (count > DATABASE_MAX_COLUMNS)
                return -EINVAL;
        for (int i = 0; i < count; i++) {
                int type = sqlite3_column_type(prepared, i);

                if (type == SQLITE_NULL) {
                        columns[i] = VALUE_NULL;
                } else if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
                        columns[i] = VALUE_NUMBER(sqlite3_column_int64(prepared, i));
                } else {
                        const void *bytes = sqlite3_column_blob(prepared, i);

                        if (!bytes && sqlite3_errcode(sqlite3_db_handle(prepared)) == SQLITE_NOMEM)
                                return -ENOMEM;
                        columns[i] =
                                VALUE_BLOB(bytes ? bytes : "", sqlite3_column_bytes(prepared, i));
                }
        }
        return query->row(query->context, columns, count);
}

int database_run(struct database *database, const struct database_query *query)
{
        sqlite3_stmt *prepared = NULL;
        int result = prepare(database, query->sql, &prepared);

        if (result < 0)
                return result;
        for (unsigned i = 0; i < query->value_count && result == 0; i++)
                result = error_of(bind_value(prepared, (int)i + 1, &query->values[i]));
        while (result == 0) {
                int code = sqlite3_step(prepared);

                if (code != SQLITE_ROW) {
                        result = error_of(code);
                        break;
                }
                if (query->row)
                        result = deliver_row(prepared, query);
        }
        sqlite3_reset(prepared);
        sqlite3_clear_bindings(prepared);
        return result;
}

int database_script(struct database *database, const char *sql)
{
        return error_of(sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

struct stamp {
        int64_t application_id;
        int64_t version;
};

static int take_stamp(void *context, const struct database_value *columns, unsigned count)
{
        if (count != 2)
                return -EINVAL;
        *(struct stamp *)context = (struct stamp){columns[0].number, columns[1].number};
        return 0;
}

static int migrate(struct database *database, const struct database_format *format, int from)
{
        char sql[128];
        int result = database_script(database, "BEGIN IMMEDIATE");

        for (; result == 0 && format->migrate && from < format->version; from++)
                result = format->migrate(database, from);
        snprintf(sql, sizeof(sql), "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                 format->application_id, format->version);
        return result ? result : database_script(database, sql);
}

static int note_wal_size(void *context, sqlite3 *connection, const char *name, int frames)
{
        ((struct database *)context)->wal_bytes = (uint64_t)frames * WAL_FRAME_BYTES;
        return SQLITE_OK;
}

static int make_writer(struct database *database, const struct database_format *format)
{
        struct stamp stamp = {0};
        struct database_query query = {
                .sql = "SELECT * FROM pragma_application_id, pragma_user_version",
                .row = take_stamp,
                .context = &stamp};
        int result = database_run(database, &query);

        /* The statement is sound, so a complaint about it is about the file's header. */
        if (result < 0)
                return result == -EINVAL ? -EUCLEAN : result;
        if (stamp.version < 0 ||
            stamp.application_id != (stamp.version ? format->application_id : 0))
                return -EUCLEAN;
        if (stamp.version > format->version)
                return -EPROTONOSUPPORT;
        /* Replaces the hook that checkpoints. */
        sqlite3_wal_hook(database->connection, note_wal_size, database);
        /* An empty file has nothing to lose, and its syncs would delay the first start. */
        if (stamp.version == 0)
                result = database_script(database, "PRAGMA synchronous = OFF");
        if (result == 0)
                result = database_script(database, "PRAGMA journal_mode = WAL;"
                                                   "PRAGMA synchronous = NORMAL");
        if (result == 0 && stamp.version < format->version)
                result = migrate(database, format, (int)stamp.version);
        return result;
}

static int configure(struct database *database, unsigned cache_kib)
{
        char sql[96];

        sqlite3_extended_result_codes(database->connection, true);
        sqlite3_busy_timeout(database->connection, BUSY_TIMEOUT_MS);
        /* Closing must not touch files by name: they may be a successor's by then. */
        sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        snprintf(sql, sizeof(sql), "PRAGMA cache_size = -%u; PRAGMA temp_store = MEMORY",
                 cache_kib);
        int result = database_script(database, sql);
        return result == -EINVAL ? -EUCLEAN : result;
}

static int keep_path(sqlite3_vfs *vfs, const char *path, int room, char *kept)
{
        return snprintf(kept, (size_t)room, "%s", path) < room ? SQLITE_OK : SQLITE_CANTOPEN;
}

/* SQLite would turn a path through /proc/self/fd back into the folder's name, which whoever owns a
 * folder above it can point elsewhere. The VFS is changed in place, since it acts by its name. */
static void stop_resolving_paths(void)
{
        sqlite3_vfs *vfs = sqlite3_vfs_find(VFS_NAME);

        if (vfs)
                vfs->xFullPathname = keep_path;
}

int database_open(const char *path, const struct database_format *format, unsigned cache_kib,
                  struct database **opened)
{
        static pthread_once_t prepared = PTHREAD_ONCE_INIT;
        int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (format ? SQLITE_OPEN_CREATE : 0);
        struct database *database = calloc(1, sizeof(*database));

        if (!database)
                return -ENOMEM;
        pthread_once(&prepared, stop_resolving_paths);

        int result = error_of(sqlite3_open_v2(path, &database->connection, flags, VFS_NAME));
        if (result == 0)
                result = configure(database, cache_kib);
        if (result == 0)
                result = format ? make_writer(database, format)
                                : database_script(database, "PRAGMA query_only = ON");
        if (result < 0) {
                database_close(database);
                return result;
        }
        *opened = database;
        return 0;
}

void database_close(struct database *database)
{
        if (!database)
                return;
        struct table_entry *next = table_step(&database->statements, NULL);
        while (next) {
                struct statement *statement = CONTAINER_OF(next, struct statement, entry);

                next = table_step(&database->statements, next);
                sqlite3_finalize(statement->prepared);
                free(statement);
        }
        table_clear(&database->statements);
        sqlite3_close(database->connection);
        free(database);
}

static int sync_file(struct database *database, int pointer_kind)
{
        sqlite3_file *file = NULL;
        int code = sqlite3_file_control(database->connection, "main", pointer_kind, &file);

        if (code == SQLITE_OK && file && file->pMethods)
                code = file->pMethods->xSync(file, SQLITE_SYNC_NORMAL);
        return error_of(code);
}

int database_sync(struct database *database)
{
        /* A new file's header is written unsynced, and the WAL of an empty file is thrown away. */
        int result = database->is_file_synced ? 0 : sync_file(database, SQLITE_FCNTL_FILE_POINTER);

        database->is_file_synced = result == 0;
        return result < 0 ? result : sync_file(database, SQLITE_FCNTL_JOURNAL_POINTER);
}

int database_checkpoint(struct database *database)
{
        int result = error_of(sqlite3_wal_checkpoint_v2(database->connection, "main",
                                                        SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL));

        if (result == 0)
                database->wal_bytes = 0;
        return result;
}

uint64_t database_wal_bytes(const struct database *database)
{
        return database->wal_bytes;
}
