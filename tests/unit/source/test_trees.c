#include <stdio.h>

#include "base/cleanup.h"
#include "cache/store.h"
#include "cache/trees.h"
#include "scene.h"

static struct settings settings;
static struct cache cache;
static int disk_fd;
static char failed_path[PATH_MAX];

static void open_cache(int64_t revalidate_ns)
{
        struct source_identity identity;
        struct failure failure = {""};

        settings_init(&settings);
        (void)snprintf(settings.source, sizeof(settings.source), "%s", scene.path);
        (void)snprintf(settings.mountpoint, sizeof(settings.mountpoint), "%s/mount", unit_folder());
        (void)snprintf(settings.caches[0], sizeof(settings.caches[0]), "%s/cache", unit_folder());
        settings.cache_count = 1;
        settings.size_bytes = 32 * MIB;
        settings.revalidate_ns = revalidate_ns;
        ck_assert_int_eq(source_identify(scene.path, &identity), 0);

        int result = store_claim(&settings, &identity, &disk_fd, &failure);
        if (result == 0)
                result = cache_open(&cache, &settings, &disk_fd, &identity, &scene.counters,
                                    &failure);
        ck_assert_msg(result == 0, "%s", failure.text);
        ck_assert_int_eq(copies_start(cache.copies), 0);
}

static void close_cache(void)
{
        cache_close(&cache);
        close(disk_fd);
}

static void note_failure(void *context, const char *path, int error)
{
        ck_assert_int_eq(error, -EACCES);
        (void)snprintf(failed_path, sizeof(failed_path), "%s", path);
}

static struct tree_request whole_tree(struct caller *caller)
{
        return (struct tree_request){.path = "/", .caller = caller, .failed = note_failure};
}

static void make_files(unsigned count, off_t size_bytes)
{
        for (unsigned i = 0; i < count; i++) {
                char path[32];

                (void)snprintf(path, sizeof(path), "%u", i % 7);
                ck_assert(mkdir(path, 0755) == 0 || errno == EEXIST);
                (void)snprintf(path, sizeof(path), "%u/%u", i % 7, i);
                scene_write(path, "x", 0644);
                ck_assert_int_eq(truncate(path, size_bytes), 0);
        }
}

START_TEST(preload_copies_new_files_once_and_a_user_learns_only_of_their_own)
{
        struct tree_request as_root = whole_tree(&scene.root);
        struct tree_request as_user = whole_tree(&scene.user);
        struct tree_figures first = {0}, again = {0}, status = {0};

        make_files(200, 1000);
        scene_write("secret", "abc", 0600);
        open_cache(_i ? FOREVER_NS : 0);
        ck_assert_int_eq(trees_preload(&cache, &as_root, &first), 0);
        ck_assert_uint_eq(first.cached_files, 201);
        ck_assert_uint_eq(first.fetched_bytes, 200003);

        ck_assert_int_eq(trees_preload(&cache, &as_user, &again), 0);
        ck_assert_uint_eq(again.bytes, 200000);
        ck_assert_uint_eq(again.cached_bytes, 200000);
        ck_assert_uint_eq(again.failures, 1);
        ck_assert_str_eq(failed_path, "/secret");
        ck_assert_uint_eq(counter_value(&scene.counters, COUNTER_SOURCE_READ_BYTES), 200003);

        ck_assert_int_eq(trees_status(&cache, &as_user, &status), 0);
        ck_assert_uint_eq(status.cached_files, 200);
        ck_assert_uint_eq(status.cached_bytes, 200000);
        close_cache();
}
END_TEST

START_TEST(preload_says_when_the_tree_does_not_fit)
{
        struct tree_request request = whole_tree(&scene.root);
        struct tree_figures figures = {0};

        make_files(10, 4 * MIB);
        open_cache(0);
        ck_assert_int_eq(trees_preload(&cache, &request, &figures), -ENOSPC);
        ck_assert_uint_eq(figures.bytes, 40 * MIB);
        ck_assert_uint_lt(figures.cached_files, 10);
        close_cache();
}
END_TEST

START_TEST(refresh_finds_changed_removed_and_new_files)
{
        struct tree_request request = whole_tree(&scene.root);
        struct tree_figures loaded = {0}, refreshed = {0};

        make_files(3, 1000);
        open_cache(FOREVER_NS);
        ck_assert_int_eq(trees_preload(&cache, &request, &loaded), 0);
        scene_write("0/0", "changed", 0644);
        scene_write("1/new", "new", 0644);
        ck_assert_int_eq(unlink("2/2"), 0);

        ck_assert_int_eq(trees_refresh(&cache, &request, &refreshed), 0);
        ck_assert_uint_eq(refreshed.changed_files, 2);
        ck_assert_uint_eq(refreshed.bytes, 1010);
        ck_assert_uint_eq(refreshed.cached_bytes, 1000);
        close_cache();
}
END_TEST

START_TEST(a_cancelled_preload_fetches_nothing_more)
{
        struct tree_request request = whole_tree(&scene.root);
        struct tree_figures figures = {0};
        atomic_bool cancelled = true;

        make_files(3, 1000);
        open_cache(0);
        request.cancelled = &cancelled;
        ck_assert_int_eq(trees_preload(&cache, &request, &figures), -ECANCELED);
        ck_assert_uint_eq(counter_value(&scene.counters, COUNTER_SOURCE_READ_BYTES), 0);
        close_cache();
}
END_TEST

void unit_add_tests(TCase *tests)
{
        if (!scene_attach(tests))
                return;
        tcase_add_loop_test(
                tests, preload_copies_new_files_once_and_a_user_learns_only_of_their_own, 0, 2);
        tcase_add_test(tests, preload_says_when_the_tree_does_not_fit);
        tcase_add_test(tests, refresh_finds_changed_removed_and_new_files);
        tcase_add_test(tests, a_cancelled_preload_fetches_nothing_more);
}
