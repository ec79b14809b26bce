#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cache/catalog.h"
#include "cache/store.h"

struct metadata *metadata;
struct caller self;

static struct settings settings;
static struct source_identity identity;
static struct counters counters;
static struct source *source;
static struct store *store;
static struct catalog *catalog;
static int disk_fd;

static void prepare(void)
{
        struct failure failure;

        self = (struct caller){.uid = geteuid(), .gid = getegid(), .groups_known = true};
        settings = (struct settings){.cache_count = 1, .size_bytes = 256 * MIB};
        ck_assert_int_eq(chdir(unit_folder()), 0);
        rig_folder("source", 0755);
        ck_assert_ptr_nonnull(realpath("source", settings.source));
        (void)snprintf(settings.caches[0], PATH_MAX, "%s/cache", unit_folder());
        (void)snprintf(settings.mountpoint, PATH_MAX, "%s/mount", unit_folder());
        ck_assert_int_eq(chdir("source"), 0);
        ck_assert_int_eq(source_identify(settings.source, &identity), 0);
        ck_assert_msg(store_claim(&settings, &identity, &disk_fd, &failure) == 0, "%s",
                      failure.text);
}

void rig_mount(int64_t revalidate_ns)
{
        if (!settings.cache_count)
                prepare();
        rig_unmount();
        settings.revalidate_ns = revalidate_ns;
        ck_assert_int_eq(source_create(settings.source, &identity, &counters, &source), 0);
        ck_assert_int_eq(store_open(&settings, &disk_fd, &identity, &store, NULL), 0);
        ck_assert_int_eq(catalog_open(store, &counters, &catalog, NULL), 0);
        ck_assert_int_eq(metadata_create(&settings, source, catalog, &metadata), 0);
        rig_calls();
}

void rig_unmount(void)
{
        if (!metadata)
                return;
        metadata_destroy(metadata);
        metadata = NULL;
        catalog_close(catalog);
        store_close(store);
        source_destroy(source);
}

uint64_t rig_calls(void)
{
        return atomic_exchange(&counters.values[COUNTER_SOURCE_META_OPS], 0);
}

void rig_node(const char *name, mode_t mode)
{
        ck_assert_int_eq(mkfifo(name, 0), 0);
        ck_assert_int_eq(chmod(name, mode), 0);
}

void rig_folder(const char *name, mode_t mode)
{
        ck_assert_int_eq(mkdir(name, 0), 0);
        ck_assert_int_eq(chmod(name, mode), 0);
}

int rig_stat(struct caller *caller, const char *path)
{
        struct attributes attributes;

        return metadata_stat(metadata, caller, path, 0, &attributes);
}

int rig_mode(const char *path)
{
        struct attributes attributes;

        ck_assert_int_eq(metadata_stat(metadata, &self, path, 0, &attributes), 0);
        return (int)(attributes.status.st_mode & ALLPERMS);
}

int rig_count(struct caller *caller, const char *path)
{
        AUTO_LISTING struct listing listing = {0};
        struct listing_entry entry;
        int count = metadata_list(metadata, caller, path, 0, &listing, NULL);

        for (size_t position = 0; count >= 0 && listing_next(&listing, &position, &entry);)
                count++;
        return count;
}

static void mount_trusting(void)
{
        rig_mount(FOREVER_NS);
}

void unit_add_tests(TCase *tests)
{
        tcase_add_checked_fixture(tests, mount_trusting, rig_unmount);
        add_freshness_tests(tests);
        add_change_tests(tests);
        add_memory_tests(tests);
        add_voucher_tests(tests);
        if (geteuid() == 0)
                add_access_tests(tests);
        else
                puts("Skipping the access tests: only root can act as other users.");
}
