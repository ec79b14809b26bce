#include "rows.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/table.h"

#define GROUPS_PER_USER (ROWS_GROUP_COUNT / 8)

_Static_assert(USAGE_COUNTERS <= ROWS_PRELOADED_BYTES, "a new counter needs a column of its own");

/* Never 0. Its remainder is its group (U3). */
static uint64_t key_of(uid_t uid, const char *name, size_t length)
{
        uint64_t user = hash_number(uid);
        uint64_t hash = hash_bytes(name, length, user) | UINT64_C(1) << 63;
        uint64_t group = (user + hash % GROUPS_PER_USER) % ROWS_GROUP_COUNT;

        return hash - hash % ROWS_GROUP_COUNT + group;
}

static size_t first_of_group(uint64_t key)
{
        return key % ROWS_GROUP_COUNT * ROWS_GROUP_SIZE;
}

static struct row_record *find(struct rows_record *record, uint64_t key)
{
        size_t first = first_of_group(key);

        for (size_t i = first; key && i < first + ROWS_GROUP_SIZE; i++)
                if (record->keys[i] == key)
                        return &record->rows[i];
        return NULL;
}

/* A free row, or else the one that has been idle longest, or else ROWS_COUNT. */
static size_t find_room(struct rows_record *record, uint64_t key, int64_t now_seconds)
{
        int64_t oldest_seconds = now_seconds - ROWS_IDLE_SECONDS;
        size_t first = first_of_group(key), room = ROWS_COUNT;

        for (size_t i = first; i < first + ROWS_GROUP_SIZE; i++) {
                if (!record->keys[i])
                        return i;
                if (record->rows[i].used_seconds <= oldest_seconds) {
                        oldest_seconds = record->rows[i].used_seconds;
                        room = i;
                }
        }
        return room;
}

uint64_t rows_enter(struct rows *rows, uid_t uid, const char *name, size_t length,
                    int64_t now_seconds)
{
        struct rows_record *record = rows->record;
        uint64_t key = key_of(uid, name, length);

        if (length == 0 || length >= USAGE_NAME_BYTES)
                return 0;
        if (find(record, key))
                return key;

        AUTO_LOCK(&rows->mutex);
        if (find(record, key))
                return key;
        size_t room = find_room(record, key, now_seconds);
        if (room == ROWS_COUNT)
                return 0;

        struct row_record *row = &record->rows[room];
        record->keys[room] = 0;
        for (unsigned column = 0; column < ROWS_COLUMN_ROOM; column++)
                record->other.columns[column] += atomic_exchange(&row->columns[column], 0);
        row->used_seconds = now_seconds;
        row->uid = uid;
        memcpy(row->name, name, length);
        row->name[length] = '\0';
        record->keys[room] = key;
        return key;
}

void rows_add(struct rows *rows, uint64_t key, unsigned column, uint64_t amount,
              int64_t now_seconds)
{
        struct row_record *row = find(rows->record, key);

        if (!row)
                row = &rows->record->other;
        atomic_fetch_add_explicit(&row->columns[column], amount, memory_order_relaxed);
        atomic_store_explicit(&row->used_seconds, now_seconds, memory_order_relaxed);
}

/* Returns whether it has counted anything. */
static bool copy_row(struct usage_row *copy, const struct row_record *row, const char *name)
{
        uint64_t any = copy->preloaded_bytes = row->columns[ROWS_PRELOADED_BYTES];

        memcpy(copy->name, name, strlen(name) + 1);
        for (unsigned column = 0; column < USAGE_COUNTERS; column++) {
                copy->counters[column] = row->columns[column];
                any |= copy->counters[column];
        }
        return any != 0;
}

static int by_name(const void *left, const void *right)
{
        return strcmp(((const struct usage_row *)left)->name,
                      ((const struct usage_row *)right)->name);
}

static uint64_t read_bytes(const struct usage_row *row)
{
        return row->counters[COUNTER_HIT_BYTES] + row->counters[COUNTER_MISS_BYTES] +
               row->counters[COUNTER_PASSTHROUGH_BYTES];
}

static int by_bytes(const void *left, const void *right)
{
        if (read_bytes(left) == read_bytes(right))
                return by_name(left, right);
        return read_bytes(left) > read_bytes(right) ? -1 : 1;
}

/* Sums the users' parts of each name. */
static size_t merge(struct usage_row *list, size_t count)
{
        size_t merged = 0;

        qsort(list, count, sizeof(*list), by_name);
        for (size_t i = 0; i < count; i++) {
                if (merged == 0 || by_name(&list[merged - 1], &list[i]) != 0) {
                        list[merged++] = list[i];
                        continue;
                }
                for (unsigned column = 0; column < USAGE_COUNTERS; column++)
                        list[merged - 1].counters[column] += list[i].counters[column];
                list[merged - 1].preloaded_bytes += list[i].preloaded_bytes;
        }
        return merged;
}

int rows_list(struct rows *rows, const uid_t *uid, struct usage_row **list)
{
        struct rows_record *record = rows->record;
        /* Only the part that is filled takes memory. */
        struct usage_row *copies = malloc((ROWS_COUNT + 1) * sizeof(*copies));
        size_t count = 0;

        if (!copies)
                return -ENOMEM;
        for (size_t i = 0; i < ROWS_COUNT; i++) {
                const struct row_record *row = &record->rows[i];

                if (!record->keys[i])
                        continue;
                AUTO_LOCK(&rows->mutex);
                if (!uid || row->uid == *uid)
                        count += copy_row(&copies[count], row, row->name);
        }
        if (!uid)
                count += copy_row(&copies[count], &record->other, USAGE_OTHER);
        count = merge(copies, count);
        qsort(copies, count, sizeof(*copies), by_bytes);
        *list = copies;
        return (int)count;
}
