#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "../unit.h"
#include "base/cleanup.h"
#include "policy/ledger.h"

#define USER_VERSION_OFFSET 60

static struct settings settings;
static int disk_fds[SETTINGS_MAX_DISKS];
static struct ledger *ledger;
static struct failure failure;

static void close_all(void)
{
        ledger_close(take_pointer(&ledger));
        while (settings.cache_count > 0)
                close(disk_fds[--settings.cache_count]);
}

/* Each letter is a disk. */
static int reopen(const char *disks)
{
        close_all();
        for (; *disks; disks++) {
                char *path = settings.caches[settings.cache_count];

                snprintf(path, PATH_MAX, "%s/%c", unit_folder(), *disks);
                mkdir(path, 0700);
                disk_fds[settings.cache_count++] = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        }
        return ledger_open(&settings, disk_fds, &ledger, &failure);
}

static void save(const char *line)
{
        struct rule_set *before, *after;

        ck_assert_int_eq(ledger_load_rules(ledger, &before), 0);
        ck_assert_int_eq(rule_set_import(before, line, strlen(line), false, NULL, &after, NULL), 0);
        ck_assert_int_eq(ledger_save_rules(ledger, after, NULL), 0);
        rule_set_release(before);
        rule_set_release(after);
}

static void expect_rule(const char *disks, const char *line, uint32_t id)
{
        struct rule_set *set;

        ck_assert_int_eq(reopen(disks), 0);
        ck_assert_int_eq(ledger_load_rules(ledger, &set), 0);
        ck_assert_str_eq(rule_set_count(set) ? rule_line(rule_set_rule(set, 0)) : "", line);
        ck_assert_uint_eq(rule_set_last_id(set), id);
        rule_set_release(set);
}

/* Writes a 9 in the first disk's file: at the offset, counted from this text if one is given. */
static void spoil(const char *text, off_t offset)
{
        static char bytes[64 * KIB];

        ledger_close(take_pointer(&ledger));
        AUTO_CLOSE int fd = openat(disk_fds[0], LEDGER_NAME, O_RDWR | O_CLOEXEC);
        ssize_t length = read(fd, bytes, sizeof(bytes));
        if (text)
                offset += (char *)memmem(bytes, (size_t)length, text, strlen(text)) - bytes;
        ck_assert_int_eq(pwrite(fd, "9", 1, offset), 1);
}

START_TEST(the_newest_copy_wins_as_disks_come_and_go)
{
        expect_rule("ab", "", 0);
        save("uid={1} pin");
        expect_rule("b", "uid={1} pin", 1);
        save("uid={2} pin");
        expect_rule("cab", "uid={2} pin", 2);
        expect_rule("a", "uid={2} pin", 2);
        expect_rule("c", "uid={2} pin", 2);
        close_all();
}
END_TEST

START_TEST(a_damaged_copy_is_kept_aside_and_another_takes_over)
{
        expect_rule("ab", "", 0);
        save("uid={1} pin");
        spoil(NULL, 0);
        expect_rule("ab", "uid={1} pin", 1);
        ck_assert_uint_eq(ledger_damaged_count(ledger), 1);
        /* This leaves a sound database and a valid rule, so only the checksum can tell. */
        spoil("uid={1}", 5);
        expect_rule("a", "", 0);
        ck_assert_uint_eq(ledger_damaged_count(ledger), 2);
        save("uid={3} pin");
        expect_rule("ba", "uid={3} pin", 1);
        close_all();
}
END_TEST

START_TEST(a_newer_format_is_refused_by_name)
{
        expect_rule("a", "", 0);
        save("uid={1} pin");
        spoil(NULL, USER_VERSION_OFFSET + 3);
        ck_assert_int_eq(reopen("a"), -EPROTONOSUPPORT);
        ck_assert_ptr_nonnull(strstr(failure.text, "/a/policy.db has a newer format"));
        close_all();
}
END_TEST

static int list_pin(void *out, const struct ledger_pin *pin)
{
        fprintf(out, "%ju %s %u %jd %s %ju %u/%u %zu;", (uintmax_t)pin->id, pin->path,
                pin->owner_uid, (intmax_t)pin->lease_end_ns, pin->job ? pin->job : "-",
                (uintmax_t)pin->reserved_bytes, pin->shard_index, pin->shard_count,
                pin->files_bytes);
        return 0;
}

START_TEST(pins_change_all_or_nothing_and_no_id_returns)
{
        struct ledger_pin pins[] = {
                {0, "/it's\xff", 7, 1, 99, "job", 4096, 2, 8, "/a\0/b", 6},
                {.path = "/second"},
                {.path = "/third"},
                {.path = "not/valid"},
        };
        char listed[256] = "";

        expect_rule("a", "", 0);
        ck_assert_int_eq(ledger_change_pins(ledger, pins, 2, NULL, 0, NULL), 0);
        ck_assert_int_eq(ledger_change_pins(ledger, pins + 2, 2, &pins[0].id, 1, NULL), -EINVAL);
        ck_assert_int_eq(ledger_change_pins(ledger, NULL, 0, &pins[1].id, 1, NULL), 0);
        expect_rule("ab", "", 0);
        expect_rule("b", "", 0);
        ck_assert_int_eq(ledger_change_pins(ledger, pins + 2, 1, NULL, 0, NULL), 0);
        FILE *out = fmemopen(listed, sizeof(listed), "w");
        ck_assert_int_eq(ledger_load_pins(ledger, list_pin, out), 0);
        fclose(out);
        ck_assert_str_eq(listed, "1 /it's\xff 7 99 job 4096 2/8 6;3 /third 0 0 - 0 0/0 0;");
        close_all();
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_test(tests, the_newest_copy_wins_as_disks_come_and_go);
        tcase_add_test(tests, a_damaged_copy_is_kept_aside_and_another_takes_over);
        tcase_add_test(tests, a_newer_format_is_refused_by_name);
        tcase_add_test(tests, pins_change_all_or_nothing_and_no_id_returns);
}
