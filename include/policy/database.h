/* One SQLite connection with a versioned format and cached statements. One thread at a time.
 *
 * Errors: -EUCLEAN damaged, -EPROTONOSUPPORT newer format, -ENOSPC, -ENOMEM, -EBUSY locked,
 * -EEXIST constraint, -EINVAL bad SQL or an oversized value, -EIO anything else. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct database;

/* Names and paths are bound as blobs, which compare byte by byte. A column that was read has
 * number, or bytes and length, or is all zeros for NULL. Its bytes are not aligned. */
struct database_value {
        enum {
                DATABASE_NULL,
                DATABASE_NUMBER,
                DATABASE_BLOB
        } type;
        int64_t number;
        const void *bytes;
        size_t length;
};

#define VALUE_NULL ((struct database_value){.type = DATABASE_NULL})
#define VALUE_NUMBER(value)                                                                        \
        ((struct database_value){.type = DATABASE_NUMBER, .number = (int64_t)(value)})
#define VALUE_BLOB(start, size)                                                                    \
        ((struct database_value){.type = DATABASE_BLOB, .bytes = (start), .length = (size)})

#define DATABASE_MAX_COLUMNS 32

struct database_query {
        const char *sql; /* One statement, in static storage: its address keys the cache. */
        const struct database_value *values; /* ?1, ?2, ... */
        unsigned value_count;
        /* May be NULL. The columns last until it returns. Any result but 0 ends the query and
         * becomes its result. */
        int (*row)(void *context, const struct database_value *columns, unsigned count);
        void *context;
};

/* Returns 0 after the last row. */
int database_run(struct database *database, const struct database_query *query);
/* Runs several statements, uncached. */
int database_script(struct database *database, const char *sql);

/* DATABASE_CHANGE(database, "DELETE FROM t WHERE id = ?1", VALUE_NUMBER(id)) */
#define DATABASE_CHANGE(database, text, ...)                                                       \
        database_run(database,                                                                     \
                     &(struct database_query){                                                     \
                             .sql = (text),                                                        \
                             .values = (struct database_value[]){__VA_ARGS__},                     \
                             .value_count = sizeof((struct database_value[]){__VA_ARGS__}) /       \
                                            sizeof(struct database_value)})

struct database_format {
        int32_t application_id;
        int version;
        /* Brings version `from` to the next, inside a transaction; 0 is an empty file. May be
         * NULL while there is nothing to do. */
        int (*migrate)(struct database *database, int from);
};

/* Opens for writing in WAL mode, creating or migrating the file. Without a format, opens an
 * existing file for queries. Only this process can use the file meanwhile. Commits are not
 * synced, and nothing checkpoints by itself. */
int database_open(const char *path, const struct database_format *format, unsigned cache_kib,
                  struct database **database);
/* Takes NULL. Rolls an open transaction back. */
void database_close(struct database *database);
/* Makes every commit so far durable. */
int database_sync(struct database *database);
/* Moves the WAL into the file and empties it. -EBUSY if readers are in the way. */
int database_checkpoint(struct database *database);
/* The size of what has been written to the WAL since it was last emptied. */
uint64_t database_wal_bytes(const struct database *database);
