/* Queries. Each runs on one of the disk's threads with copies of its values, and gathers its rows
 * there, so that the caller can give up on a stalled disk (C3). */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "volume.h"

#define READER_CACHE_KIB 512
#define MAX_RESULT_BYTES (64 * MIB)

/* Values one after another, each followed by its bytes. */
struct packed {
        char *bytes;
        size_t length;
        size_t room;
};

struct reading {
        struct store_call call;
        struct volume *volume;
        const char *sql;
        unsigned value_count;
        unsigned column_count;
        struct packed values;
        struct packed rows;
};

static int pack(struct packed *packed, const struct database_value *values, unsigned count)
{
        for (unsigned i = 0; i < count; i++) {
                size_t end = packed->length + sizeof(*values) + values[i].length;

                if (end > MAX_RESULT_BYTES)
                        return -E2BIG;
                if (end > packed->room) {
                        size_t room = MAX(2 * end, KIB);
                        char *bytes = realloc(packed->bytes, room);

                        if (!bytes)
                                return -ENOMEM;
                        packed->bytes = bytes;
                        packed->room = room;
                }
                memcpy(packed->bytes + packed->length, &values[i], sizeof(*values));
                if (values[i].length > 0)
                        memcpy(packed->bytes + end - values[i].length, values[i].bytes,
                               values[i].length);
                packed->length = end;
        }
        return 0;
}

/* Returns the offset of what follows. */
static size_t unpack(const struct packed *packed, size_t offset, struct database_value *values,
                     unsigned count)
{
        for (unsigned i = 0; i < count; i++) {
                memcpy(&values[i], packed->bytes + offset, sizeof(*values));
                offset += sizeof(*values);
                if (values[i].type == DATABASE_BLOB)
                        values[i].bytes = packed->bytes + offset;
                offset += values[i].length;
        }
        return offset;
}

static int gather_row(void *context, const struct database_value *columns, unsigned count)
{
        struct reading *reading = context;

        reading->column_count = count;
        return pack(&reading->rows, columns, count);
}

static bool takes_queries(const struct volume *volume)
{
        return volume->readable && !volume->damaged && !volume->discarded;
}

/* On 0, *reader is NULL if the caller must open one. */
static int borrow_reader(struct volume *volume, struct database **reader)
{
        AUTO_LOCK(&volume->mutex);

        while (takes_queries(volume) && volume->busy_reader_count == VOLUME_READERS)
                pthread_cond_wait(&volume->reader_returned, &volume->mutex);
        if (!takes_queries(volume))
                return -ENODEV;
        volume->busy_reader_count++;
        if (volume->idle_reader_count > 0)
                *reader = volume->idle_readers[--volume->idle_reader_count];
        return 0;
}

static void return_reader(struct volume *volume, struct database *reader)
{
        AUTO_LOCK(&volume->mutex);

        volume->busy_reader_count--;
        if (reader)
                volume->idle_readers[volume->idle_reader_count++] = reader;
        pthread_cond_broadcast(&volume->reader_returned);
}

void readers_close(struct volume *volume)
{
        pthread_mutex_lock(&volume->mutex);
        volume->readable = false;
        while (volume->busy_reader_count > 0)
                pthread_cond_wait(&volume->reader_returned, &volume->mutex);
        unsigned count = volume->idle_reader_count;
        volume->idle_reader_count = 0;
        pthread_mutex_unlock(&volume->mutex);
        while (count > 0)
                database_close(volume->idle_readers[--count]);
}

static int64_t run_reading(struct store_call *call)
{
        struct reading *reading = CONTAINER_OF(call, struct reading, call);
        struct database_value values[DATABASE_MAX_COLUMNS];
        struct database_query query = {reading->sql, values, reading->value_count, gather_row,
                                       reading};
        struct database *reader = NULL;
        int result = borrow_reader(reading->volume, &reader);

        if (result < 0)
                return result;
        if (!reader) {
                char path[VOLUME_PATH_BYTES];

                volume_path(reading->volume, path);
                result = database_open(path, NULL, READER_CACHE_KIB, &reader);
        }
        unpack(&reading->values, 0, values, reading->value_count);
        if (result == 0)
                result = database_run(reader, &query);
        /* While the reader is out, the report cannot be taken for one about a newer file (V1). */
        if (result == -EUCLEAN)
                volume_report_damage(reading->volume);
        return_reader(reading->volume, reader);
        return result;
}

static void free_reading(struct store_call *call)
{
        struct reading *reading = CONTAINER_OF(call, struct reading, call);

        reading->volume->queries--;
        free(reading->values.bytes);
        free(reading->rows.bytes);
        free(reading);
}

static int deliver_rows(const struct reading *reading, const struct database_query *query)
{
        struct database_value columns[DATABASE_MAX_COLUMNS];
        int result = 0;

        for (size_t offset = 0; query->row && result == 0 && offset < reading->rows.length;) {
                offset = unpack(&reading->rows, offset, columns, reading->column_count);
                result = query->row(query->context, columns, reading->column_count);
        }
        return result;
}

int catalog_query(struct catalog *catalog, unsigned disk, const struct database_query *query)
{
        struct volume *volume = &catalog->volumes[disk];
        uint64_t losses = volume->losses;

        if (query->value_count > DATABASE_MAX_COLUMNS)
                return -EINVAL;
        if (store_disk_state(volume->store, disk) == DISK_FAILED)
                return -ENODEV;
        struct reading *reading = malloc(sizeof(*reading));
        if (!reading)
                return -ENOMEM;
        *reading = (struct reading){
                .volume = volume, .sql = query->sql, .value_count = query->value_count};
        volume->queries++;
        store_call_init(&reading->call, run_reading, free_reading);

        int result = pack(&reading->values, query->values, query->value_count);
        if (result == 0)
                result = (int)store_call_run(volume->store, disk, &reading->call);
        if (result == 0) {
                result = deliver_rows(reading, query);
                if (result == -EUCLEAN && losses == volume->losses)
                        volume_report_damage(volume);
        }
        store_call_unref(&reading->call);
        return result;
}
