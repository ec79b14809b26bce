#include <errno.h>
#include <unistd.h>

#include "cache/catalog.h"
#include "rig.h"

static struct counters counters;
static struct catalog *catalog;

struct insertion {
        struct catalog_job job;
        int64_t key;
        int result;
};

static int insert_row(struct catalog_job *job, struct database *database)
{
        return DATABASE_CHANGE(database, "INSERT INTO rows VALUES (?1, ?2)",
                               VALUE_NUMBER(CONTAINER_OF(job, struct insertion, job)->key),
                               VALUE_BLOB("a'\0\xff", 4));
}

static void note_result(struct catalog_job *job, int result)
{
        CONTAINER_OF(job, struct insertion, job)->result = result;
}

static void settle(void)
{
        ck_assert_int_ne(
                catalog_wait(catalog, 0, CATALOG_DURABLE, clock_monotonic_ns() + PATIENCE_NS),
                -ETIMEDOUT);
}

static int insert(int64_t key)
{
        struct insertion insertion = {{.run = insert_row, .done = note_result}, key, 1};

        ck_assert_int_eq(catalog_submit(catalog, 0, &insertion.job), 0);
        settle();
        return insertion.result;
}

static int add_key(void *context, const struct database_value *columns, unsigned count)
{
        ck_assert_uint_eq(columns[1].length, 4);
        ck_assert_mem_eq(columns[1].bytes, "a'\0\xff", 4);
        *(int64_t *)context += columns[0].number;
        return 0;
}

static int64_t sum_of_keys(void)
{
        int64_t sum = 0;
        struct database_query query = {"SELECT * FROM rows WHERE key > ?1", &VALUE_NUMBER(0), 1,
                                       add_key, &sum};

        ck_assert_int_eq(catalog_query(catalog, 0, &query), 0);
        return sum;
}

static void start(void)
{
        rig_open();
        ck_assert_int_eq(catalog_open(rig.store, &counters, &catalog, NULL), 0);
        catalog_define(catalog, 0,
                       "CREATE TABLE IF NOT EXISTS rows (key INTEGER PRIMARY KEY, name BLOB)");
}

static void stop(void)
{
        catalog_close(catalog);
        rig_close();
}

START_TEST(rows_outlive_a_failed_job_and_a_restart)
{
        rig_init(1);
        start();
        ck_assert_int_eq(insert(1), 0);
        ck_assert_int_eq(insert(1), -EEXIST);
        ck_assert_int_eq(insert(2), 0);
        ck_assert_int_eq(sum_of_keys(), 3);
        stop();
        start();
        ck_assert_int_eq(sum_of_keys(), 3);
        ck_assert_uint_eq(catalog_losses(catalog, 0), 0);
        stop();
}
END_TEST

enum loss {
        DAMAGED_AT_START,
        REMOVED_WHILE_RUNNING,
        DISCARDED,
        LOSSES
};

START_TEST(a_lost_catalog_is_rebuilt_and_its_users_can_tell)
{
        rig_init(1);
        start();
        ck_assert_int_eq(insert(1), 0);
        if (_i == DAMAGED_AT_START) {
                stop();
                rig_write("catalog.db", "this is no database, whatever its name may say");
                start();
                ck_assert_int_eq(access(rig_path("catalog.db.damaged"), F_OK), 0);
        } else if (_i == REMOVED_WHILE_RUNNING) {
                ck_assert_int_eq(unlink(rig_path("catalog.db")), 0);
        } else {
                catalog_discard(catalog, 0);
        }
        settle();
        ck_assert_int_eq(insert(2), 0);
        ck_assert_int_eq(sum_of_keys(), 2);
        ck_assert_uint_eq(catalog_losses(catalog, 0), 1);
        ck_assert_uint_eq(counter_value(&counters, COUNTER_DAMAGED_CATALOGS), _i != DISCARDED);
        stop();
}
END_TEST

START_TEST(a_newer_catalog_is_refused_by_name)
{
        struct database *database;

        rig_init(1);
        start();
        catalog_close(catalog);
        struct database_format newer = {0x454d4243, CATALOG_FORMAT + 1, NULL};
        ck_assert_int_eq(database_open(rig_path("catalog.db"), &newer, 64, &database), 0);
        database_close(database);
        ck_assert_int_eq(catalog_open(rig.store, &counters, &catalog, &rig.failure),
                         -EPROTONOSUPPORT);
        ck_assert_ptr_nonnull(strstr(rig.failure.text, rig_path("catalog.db")));
        rig_close();
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, rows_outlive_a_failed_job_and_a_restart);
        tcase_add_loop_test(tests, a_lost_catalog_is_rebuilt_and_its_users_can_tell, 0, LOSSES);
        tcase_add_test(tests, a_newer_catalog_is_refused_by_name);
}
