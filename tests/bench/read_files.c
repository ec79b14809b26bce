/* read-files THREADS PASSES MILLISECONDS
 *
 * Reads whole files on several threads, as a data loader does, and prints the bytes and the
 * nanoseconds that it took. The paths come from standard input, each ended by a NUL. No file is
 * begun once the passes are done or the time is up. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/pool.h"

#define MAX_THREADS 256

static char **paths;
static size_t path_count;
static size_t read_count;
static int64_t deadline_ns;
static atomic_size_t next_path;
static _Atomic uint64_t total_bytes;

static void read_paths(void)
{
        size_t capacity = 0;

        for (;;) {
                char *path = NULL;
                size_t size = 0;

                if (getdelim(&path, &size, '\0', stdin) < 0) {
                        free(path);
                        return;
                }
                if (path_count == capacity) {
                        capacity = 2 * capacity + 1;
                        paths = reallocarray(paths, capacity, sizeof(*paths));
                        if (!paths)
                                err(EXIT_FAILURE, "the list of paths");
                }
                paths[path_count++] = path;
        }
}

static uint64_t read_file(const char *path)
{
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        char buffer[128 * KIB];
        uint64_t bytes = 0;
        ssize_t length;

        if (fd < 0)
                err(EXIT_FAILURE, "%s", path);
        while ((length = read(fd, buffer, sizeof(buffer))) > 0)
                bytes += length;
        if (length < 0)
                err(EXIT_FAILURE, "%s", path);
        return bytes;
}

static void *read_files(void *unused)
{
        for (size_t i = next_path++; i < read_count; i = next_path++) {
                total_bytes += read_file(paths[i % path_count]);
                if (clock_monotonic_ns() > deadline_ns)
                        break;
        }
        return NULL;
}

int main(int count, char **arguments)
{
        long thread_count = count == 4 ? strtol(arguments[1], NULL, 10) : 0;
        pthread_t threads[MAX_THREADS];
        int64_t start_ns;

        if (thread_count < 1 || thread_count > MAX_THREADS)
                errx(2, "give 1 to %d threads, the passes and the milliseconds", MAX_THREADS);
        read_paths();
        read_count = path_count * strtoul(arguments[2], NULL, 10);
        start_ns = clock_monotonic_ns();
        deadline_ns = start_ns + strtol(arguments[3], NULL, 10) * MILLISECOND_NS;
        for (long i = 0; i < thread_count; i++) {
                int error = thread_start(&threads[i], "reader", read_files, NULL);

                if (error)
                        errx(EXIT_FAILURE, "cannot start a thread: %s", error_text(error));
        }
        for (long i = 0; i < thread_count; i++)
                pthread_join(threads[i], NULL);
        printf("%" PRIu64 " %" PRId64 "\n", (uint64_t)total_bytes, clock_monotonic_ns() - start_ns);
        return EXIT_SUCCESS;
}
