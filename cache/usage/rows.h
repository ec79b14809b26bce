/* A bounded table of named counters in the shared region. Its layout is part of REGION_VERSION.
 *
 * U1: a row holds what one user did under one name, so that a user can be shown their own part.
 * U2: a row's key is set last and cleared first, so it is whole at any instant of a kill.
 * U3: one user's rows lie in an eighth of the groups, so nobody can crowd all others out.
 * U4: a row gives way only once it has been idle, and its counts then move to `other`.
 * U5: finding a row and counting take no lock. The mutex is for a row's name and user. */
#pragma once

#include <pthread.h>

#include "base/clock.h"
#include "cache/usage.h"

#define ROWS_GROUP_COUNT 256
#define ROWS_GROUP_SIZE 16
#define ROWS_COUNT ((size_t)ROWS_GROUP_COUNT * ROWS_GROUP_SIZE)
#define ROWS_IDLE_SECONDS 600
/* Columns below this one are those of enum counter. */
#define ROWS_PRELOADED_BYTES 7
#define ROWS_COLUMN_ROOM 14

struct row_record {
        _Atomic uint64_t columns[ROWS_COLUMN_ROOM];
        _Atomic int64_t used_seconds;
        uint64_t uid;
        char name[USAGE_NAME_BYTES];
};

struct rows_record {
        _Atomic uint64_t keys[ROWS_COUNT]; /* 0 is a free row */
        struct row_record other;
        struct row_record rows[ROWS_COUNT];
};

struct rows {
        struct rows_record *record;
        pthread_mutex_t mutex;
};

/* The key of the row, which is made if need be; 0 if there is no room for it. */
uint64_t rows_enter(struct rows *rows, uid_t uid, const char *name, size_t length,
                    int64_t now_seconds);
/* Counts towards `other` if no row has this key. */
void rows_add(struct rows *rows, uint64_t key, unsigned column, uint64_t amount,
              int64_t now_seconds);
/* As usage_list(), for one user or with NULL for all. */
int rows_list(struct rows *rows, const uid_t *uid, struct usage_row **list);
