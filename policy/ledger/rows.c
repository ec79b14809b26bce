#include <endian.h>
#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "../rules/set.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "replica.h"

#define APPLICATION_ID 0x454d4250 /* "EMBP" */
/* Positions from here on are those of configured rules. */
#define FIRST_CONFIGURED 65536

enum pin_column {
        ID,
        PATH,
        OWNER,
        CREATED,
        LEASE_END,
        JOB,
        RESERVED,
        SHARD,
        SHARDS,
        FILES,
        SUM
};

/* Row N brings version N to the next. A new version adds a row and changes none. */
static const char *const migrations[] = {
        "CREATE TABLE state (id INTEGER PRIMARY KEY, generation, last_rule_id, last_pin_id, sum);"
        "CREATE TABLE rules (position INTEGER PRIMARY KEY, id, line, sum);"
        "CREATE TABLE pins (id INTEGER PRIMARY KEY, path, owner_uid, created_ns, lease_end_ns, job,"
        " reserved_bytes, shard_index, shard_count, files, sum)",
};

static const struct {
        const char *select;
        const char *insert;
        unsigned columns; /* without the sum */
} tables[TABLE_COUNT] = {
        {"SELECT * FROM state", "REPLACE INTO state VALUES (?, ?, ?, ?, ?)", 4},
        {"SELECT * FROM rules ORDER BY 1", "INSERT INTO rules VALUES (?, ?, ?, ?)", 3},
        {"SELECT * FROM pins ORDER BY 1",
         "REPLACE INTO pins VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", SUM},
};

static int migrate(struct database *database, int from)
{
        return database_script(database, migrations[from]);
}

const struct database_format ledger_format = {APPLICATION_ID, ARRAY_LENGTH(migrations), migrate};

static int64_t sum_of(const struct database_value *columns, unsigned count)
{
        uint64_t sum = 0;

        for (const struct database_value *column = columns; column < columns + count; column++) {
                uint64_t number = htole64((uint64_t)column->number);

                sum += column->type;
                sum = column->type == DATABASE_BLOB ? XXH64(column->bytes, column->length, sum)
                                                    : XXH64(&number, sizeof(number), sum);
        }
        return (int64_t)sum;
}

static int put(struct database *database, enum ledger_table table,
               const struct database_value *columns)
{
        struct database_value row[DATABASE_MAX_COLUMNS];
        unsigned count = tables[table].columns;

        memcpy(row, columns, count * sizeof(*row));
        row[count] = VALUE_NUMBER(sum_of(columns, count));
        return database_run(database, &(struct database_query){.sql = tables[table].insert,
                                                               .values = row,
                                                               .value_count = count + 1});
}

struct scan {
        enum ledger_table table;
        int (*take)(const struct scan *scan, const struct database_value *columns);
        void *context;
        int (*visit_pin)(void *context, const struct ledger_pin *pin); /* may be NULL */
};

static int take_sound_row(void *context, const struct database_value *columns, unsigned count)
{
        const struct scan *scan = context;

        if (count != tables[scan->table].columns + 1 ||
            columns[count - 1].number != sum_of(columns, count - 1))
                return -EUCLEAN;
        return scan->take(scan, columns);
}

static int run_scan(struct database *database, struct scan scan)
{
        return database_run(database, &(struct database_query){.sql = tables[scan.table].select,
                                                               .row = take_sound_row,
                                                               .context = &scan});
}

static struct database_value text_value(const char *text)
{
        return text ? VALUE_BLOB(text, strlen(text)) : VALUE_NULL;
}

static char *copy_text(const struct database_value *column)
{
        return strndup(column->bytes ? column->bytes : "", column->length);
}

int rows_write_state(struct database *database, const struct ledger_state *state)
{
        return put(database, TABLE_STATE,
                   (struct database_value[]){VALUE_NUMBER(1), VALUE_NUMBER(state->generation),
                                             VALUE_NUMBER(state->last_rule_id),
                                             VALUE_NUMBER(state->last_pin_id)});
}

static int take_state(const struct scan *scan, const struct database_value *columns)
{
        *(struct ledger_state *)scan->context = (struct ledger_state){
                columns[1].number, (uint32_t)columns[2].number, (uint64_t)columns[3].number};
        return 0;
}

int rows_write_rules(struct database *database, const void *set)
{
        int result = database_script(database, "DELETE FROM rules");

        for (unsigned i = 0; result == 0 && i < rule_set_count(set); i++)
                result = put(
                        database, TABLE_RULES,
                        (struct database_value[]){
                                VALUE_NUMBER(
                                        i + (i < rule_set_added_count(set) ? 0 : FIRST_CONFIGURED)),
                                VALUE_NUMBER(rule_set_id(set, i)),
                                text_value(rule_line(rule_set_rule(set, i)))});
        return result;
}

static int take_rule(const struct scan *scan, const struct database_value *columns)
{
        AUTO_FREE char *line = copy_text(&columns[2]);
        struct rule_set *set = scan->context;
        struct rule *rule = NULL;
        int result = line ? rule_parse(line, NULL, &rule, NULL) : -ENOMEM;

        if (result == 0)
                result = rule_set_append(set, rule, (uint32_t)columns[1].number, NULL);
        set->configured_count += result == 0 && columns[0].number >= FIRST_CONFIGURED;
        rule_release(rule);
        return result == 0 || result == -ENOMEM ? result : -EUCLEAN;
}

int rows_read_rules(struct database *database, uint32_t last_id, struct rule_set **set)
{
        struct rule_set *made = rule_set_create(last_id);
        struct scan scan = {.table = TABLE_RULES, .take = take_rule, .context = made};

        return rule_set_finish(made, made ? run_scan(database, scan) : -ENOMEM, set, NULL);
}

int rows_write_pin(struct database *database, const struct ledger_pin *pin, uint64_t id)
{
        const struct database_value columns[] = {
                [ID] = VALUE_NUMBER(id),
                [PATH] = text_value(pin->path),
                [OWNER] = VALUE_NUMBER(pin->owner_uid),
                [CREATED] = VALUE_NUMBER(pin->created_ns),
                [LEASE_END] = VALUE_NUMBER(pin->lease_end_ns),
                [JOB] = text_value(pin->job),
                [RESERVED] = VALUE_NUMBER(pin->reserved_bytes),
                [SHARD] = VALUE_NUMBER(pin->shard_index),
                [SHARDS] = VALUE_NUMBER(pin->shard_count),
                [FILES] = pin->files ? VALUE_BLOB(pin->files, pin->files_bytes) : VALUE_NULL,
        };

        return path_is_valid(pin->path) ? put(database, TABLE_PINS, columns) : -EINVAL;
}

int rows_remove_pin(struct database *database, uint64_t id)
{
        return DATABASE_CHANGE(database, "DELETE FROM pins WHERE id = ?1", VALUE_NUMBER(id));
}

static int take_pin(const struct scan *scan, const struct database_value *columns)
{
        AUTO_FREE char *path = copy_text(&columns[PATH]);
        AUTO_FREE char *job = copy_text(&columns[JOB]);
        const struct ledger_pin pin = {
                .id = (uint64_t)columns[ID].number,
                .path = path,
                .owner_uid = (uint32_t)columns[OWNER].number,
                .created_ns = columns[CREATED].number,
                .lease_end_ns = columns[LEASE_END].number,
                .job = columns[JOB].bytes ? job : NULL,
                .reserved_bytes = (uint64_t)columns[RESERVED].number,
                .shard_index = (uint32_t)columns[SHARD].number,
                .shard_count = (uint32_t)columns[SHARDS].number,
                .files = columns[FILES].bytes,
                .files_bytes = columns[FILES].length,
        };

        if (!path || !job)
                return -ENOMEM;
        return scan->visit_pin ? scan->visit_pin(scan->context, &pin) : 0;
}

int rows_read_pins(struct database *database,
                   int (*visit)(void *context, const struct ledger_pin *pin), void *context)
{
        return run_scan(database, (struct scan){TABLE_PINS, take_pin, context, visit});
}

static int take_copy(const struct scan *scan, const struct database_value *columns)
{
        return put(scan->context, scan->table, columns);
}

int rows_copy(struct database *database, const void *from)
{
        int result = database_script(database, "DELETE FROM rules; DELETE FROM pins");

        for (enum ledger_table table = TABLE_RULES; result == 0 && table < TABLE_COUNT; table++)
                result = run_scan((struct database *)from,
                                  (struct scan){table, take_copy, database, NULL});
        return result;
}

static int take_verdict(void *context, const struct database_value *columns, unsigned count)
{
        return columns[0].length == 2 && memcmp(columns[0].bytes, "ok", 2) == 0 ? 0 : -EUCLEAN;
}

int rows_check(struct database *database, struct ledger_state *state)
{
        struct rule_set *set = NULL;
        int result = database_run(database, &(struct database_query){.sql = "PRAGMA quick_check",
                                                                     .row = take_verdict});

        if (result == 0)
                result = run_scan(database, (struct scan){TABLE_STATE, take_state, state, NULL});
        if (result == 0)
                result = rows_read_rules(database, state->last_rule_id, &set);
        if (result == 0)
                result = rows_read_pins(database, NULL, NULL);
        rule_set_release(set);
        /* The statements are sound, so it is a table that is missing. */
        return result == -EINVAL ? -EUCLEAN : result;
}
