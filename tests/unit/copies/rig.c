#include "rig.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"

/* Odd, so that reads span blocks and extents. */
#define STEP_BYTES 100003

struct cache cache;
static struct settings settings;
static struct counters counters;
static struct source_identity identity;
static int disk_fd = -1;

void rig_open(uint64_t limit_bytes)
{
        struct failure failure;

        if (disk_fd < 0) {
                settings_init(&settings);
                (void)snprintf(settings.source, PATH_MAX, "%s/source", unit_folder());
                (void)snprintf(settings.caches[0], PATH_MAX, "%s/cache", unit_folder());
                settings.cache_count = 1;
                ck_assert_int_eq(mkdir(settings.source, 0755), 0);
                ck_assert_int_eq(source_identify(settings.source, &identity), 0);
                ck_assert_msg(store_claim(&settings, &identity, &disk_fd, &failure) == 0, "%s",
                              failure.text);
        }
        settings.size_bytes = limit_bytes;
        counters = (struct counters){0};
        ck_assert_msg(cache_open(&cache, &settings, &disk_fd, &identity, &counters, &failure) == 0,
                      "%s", failure.text);
}

void rig_close(void)
{
        cache_flush(&cache);
        cache_close(&cache);
}

uint64_t rig_count(enum counter counter)
{
        return counter_value(&counters, counter);
}

uint64_t rig_charged_bytes(void)
{
        struct disk_usage usage;

        store_usage(cache.store, &usage);
        return usage.used_bytes - usage.overhead_bytes;
}

uint64_t rig_allocated_bytes(void)
{
        uint64_t bytes = 0;

        for (unsigned folder = 0; folder < STORE_FOLDERS; folder++) {
                AUTO_FREE uint64_t *ids = NULL;
                struct store_file_status status;
                size_t count = 0;

                ck_assert_int_eq(store_list(cache.store, 0, folder, &ids, &count), 0);
                for (size_t i = 0; i < count; i++)
                        if (store_stat(cache.store, (struct store_file){ids[i], 0}, &status) == 0)
                                bytes += status.allocated_bytes;
        }
        return bytes;
}

const char *sample_source_path(const struct sample *sample)
{
        static _Thread_local char path[PATH_MAX + sizeof(sample->path)];

        (void)snprintf(path, sizeof(path), "%s%s", settings.source, sample->path);
        return path;
}

void sample_create(struct sample *sample, uint64_t size_bytes, uint64_t filled_bytes)
{
        static unsigned serial;
        size_t count = filled_bytes / sizeof(uint64_t) + 1;
        AUTO_FREE uint64_t *words = calloc(count, sizeof(uint64_t));

        *sample = (struct sample){0};
        (void)snprintf(sample->path, sizeof(sample->path), "/%u", ++serial);
        for (size_t i = 0; i < count; i++)
                words[i] = (uint64_t)serial << 48 | i;
        AUTO_CLOSE int fd = open(sample_source_path(sample), O_WRONLY | O_CREAT, 0644);
        ck_assert_int_eq(write(fd, words, filled_bytes), filled_bytes);
        ck_assert_int_eq(ftruncate(fd, (off_t)size_bytes), 0);
}

void sample_open(struct sample *sample)
{
        struct caller caller = {.uid = geteuid(), .gid = getegid()};
        struct source_opening opening = {.flags = O_RDONLY};
        struct stat status;

        ck_assert_int_eq(
                source_open(cache.source, &caller, sample->path, &opening, &sample->file, &status),
                0);
        sample->version = version_of(&status);
        sample->stream = (struct read_stream){0};
        AWAIT(copies_settle_ns(cache.copies, &sample->version) == 0);
        sample->copy =
                copies_attach(cache.copies, &(struct copy_request){.version = sample->version,
                                                                   .path = sample->path,
                                                                   .caller = &caller});
        ck_assert_ptr_nonnull(sample->copy);
        caller_clear(&caller);
}

void sample_close(struct sample *sample)
{
        copy_unref(take_pointer(&sample->copy));
        source_file_unref(take_pointer(&sample->file));
}

struct expectation {
        const char *data;
        ssize_t length;
        unsigned deliveries;
};

static void compare(void *context, const void *data, size_t length)
{
        struct expectation *expectation = context;

        ck_assert_int_eq(length, expectation->length);
        ck_assert(memcmp(data, expectation->data, length) == 0);
        expectation->deliveries++;
}

int sample_read(struct sample *sample, uint64_t offset, size_t length)
{
        AUTO_CLOSE int fd = open(sample_source_path(sample), O_RDONLY);
        AUTO_FREE char *truth = malloc(length);
        struct expectation expectation = {truth, pread(fd, truth, length, (off_t)offset), 0};
        struct copy_read read = {.copy = sample->copy,
                                 .file = sample->file,
                                 .stream = &sample->stream,
                                 .offset = offset,
                                 .length = length,
                                 .deliver = compare,
                                 .context = &expectation};
        int error = copies_read(cache.copies, &read);

        ck_assert_uint_eq(expectation.deliveries, error ? 0 : 1);
        return error;
}

void sample_read_all(struct sample *sample)
{
        for (uint64_t offset = 0; offset <= sample->version.size_bytes; offset += STEP_BYTES)
                ck_assert_int_eq(sample_read(sample, offset, STEP_BYTES), 0);
}

bool sample_lend(struct sample *sample)
{
        AUTO_CLOSE int fd = -1;

        return copy_lend(sample->copy, &fd);
}

int sample_open_cache_file(struct sample *sample)
{
        AUTO_CLOSE int fd = copy_open_file(sample->copy);
        char path[64];

        ck_assert_int_ge(fd, 0);
        (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
        return open(path, O_RDWR);
}

void unit_add_tests(TCase *tests)
{
        add_reading_tests(tests);
        add_keeping_tests(tests);
}
