/* The calls that can be made to fail. meson.build has the linker send the daemon's calls here. */
#include <dirent.h>
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <jansson.h>
#include <liburing.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "plan.h"

#define DECLARE(type, name, parameters)                                                            \
        type __real_##name parameters;                                                             \
        type __wrap_##name parameters
#define WRAP(type, name, parameters, arguments, fails, failure)                                    \
        DECLARE(type, name, parameters);                                                           \
        type __wrap_##name parameters                                                              \
        {                                                                                          \
                if (fails)                                                                         \
                        return failure;                                                            \
                return __real_##name arguments;                                                    \
        }
#define DISK_FAILS(name, fd, path)                                                                 \
        (plan_is_armed(PLAN_DISK) && plan_is_on_cache(fd, path) && plan_strikes(PLAN_DISK, name))

#define ALLOCATION(type, name, parameters, arguments, failure)                                     \
        WRAP(type, name, parameters, arguments, plan_strikes(PLAN_ALLOCATION, #name),              \
             (errno = ENOMEM, failure))
#define DISK(type, name, parameters, arguments, path)                                              \
        WRAP(type, name, parameters, arguments, DISK_FAILS(#name, fd, path), (errno = EIO, -1))
#define SQLITE(name, parameters, arguments, failure)                                               \
        WRAP(int, name, parameters, arguments, plan_strikes(PLAN_SQLITE, #name), failure)

typedef void *(*thread_function)(void *);

ALLOCATION(void *, malloc, (size_t size), (size), NULL)
ALLOCATION(void *, calloc, (size_t count, size_t size), (count, size), NULL)
ALLOCATION(void *, realloc, (void *old, size_t size), (old, size), NULL)
ALLOCATION(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size), NULL)
ALLOCATION(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), NULL)
ALLOCATION(char *, strdup, (const char *text), (text), NULL)
ALLOCATION(char *, strndup, (const char *text, size_t size), (text, size), NULL)
ALLOCATION(FILE *, fmemopen, (void *data, size_t size, const char *mode), (data, size, mode), NULL)
ALLOCATION(FILE *, fopen64, (const char *path, const char *mode), (path, mode), NULL)
ALLOCATION(DIR *, opendir, (const char *path), (path), NULL)
ALLOCATION(DIR *, fdopendir, (int fd), (fd), NULL)
ALLOCATION(struct event_base *, event_base_new, (void), (), NULL)
ALLOCATION(struct event *, event_new,
           (struct event_base * base, int fd, short what, event_callback_fn run, void *context),
           (base, fd, what, run, context), NULL)
ALLOCATION(void *, mmap64, (void *at, size_t size, int protection, int flags, int fd, off_t offset),
           (at, size, protection, flags, fd, offset), MAP_FAILED)
ALLOCATION(int, pthread_create,
           (pthread_t * thread, const pthread_attr_t *attributes, thread_function run,
            void *context),
           (thread, attributes, run, context), EAGAIN)
ALLOCATION(int, io_uring_queue_init, (unsigned entries, struct io_uring *ring, unsigned flags),
           (entries, ring, flags), -ENOMEM)
ALLOCATION(int, io_uring_submit, (struct io_uring * ring), (ring), -EAGAIN)

DISK(ssize_t, read, (int fd, void *data, size_t size), (fd, data, size), "")
DISK(ssize_t, write, (int fd, const void *data, size_t size), (fd, data, size), "")
DISK(ssize_t, pread64, (int fd, void *data, size_t size, off_t offset), (fd, data, size, offset),
     "")
DISK(ssize_t, pwrite64, (int fd, const void *data, size_t size, off_t offset),
     (fd, data, size, offset), "")
DISK(ssize_t, getdents64, (int fd, void *data, size_t size), (fd, data, size), "")
DISK(off_t, lseek64, (int fd, off_t offset, int whence), (fd, offset, whence), "")
DISK(int, fsync, (int fd), (fd), "")
DISK(int, fdatasync, (int fd), (fd), "")
DISK(int, syncfs, (int fd), (fd), "")
DISK(int, sync_file_range, (int fd, off_t offset, off_t size, unsigned flags),
     (fd, offset, size, flags), "")
DISK(int, fallocate64, (int fd, int mode, off_t offset, off_t size), (fd, mode, offset, size), "")
DISK(int, ftruncate64, (int fd, off_t size), (fd, size), "")
DISK(int, fchmod, (int fd, mode_t mode), (fd, mode), "")
DISK(int, flock, (int fd, int operation), (fd, operation), "")
DISK(int, fstat64, (int fd, void *status), (fd, status), "")
DISK(int, fstatfs64, (int fd, void *status), (fd, status), "")
DISK(int, fstatvfs64, (int fd, void *status), (fd, status), "")
DISK(int, fstatat64, (int fd, const char *path, void *status, int flags), (fd, path, status, flags),
     path)
DISK(int, statx, (int fd, const char *path, int flags, unsigned mask, void *status),
     (fd, path, flags, mask, status), path)
DISK(int, faccessat, (int fd, const char *path, int mode, int flags), (fd, path, mode, flags), path)
DISK(int, mkdirat, (int fd, const char *path, mode_t mode), (fd, path, mode), path)
DISK(int, unlinkat, (int fd, const char *path, int flags), (fd, path, flags), path)
DISK(int, renameat, (int fd, const char *path, int new_fd, const char *new_path),
     (fd, path, new_fd, new_path), path)
DISK(int, renameat2, (int fd, const char *path, int new_fd, const char *new_path, unsigned flags),
     (fd, path, new_fd, new_path, flags), path)

SQLITE(sqlite3_exec,
       (sqlite3 * database, const char *text, sqlite3_callback row, void *context, char **message),
       (database, text, row, context, message), SQLITE_IOERR)
SQLITE(sqlite3_step, (sqlite3_stmt * statement), (statement), SQLITE_IOERR)
SQLITE(sqlite3_bind_int64, (sqlite3_stmt * statement, int index, sqlite3_int64 value),
       (statement, index, value), SQLITE_NOMEM)
SQLITE(sqlite3_bind_null, (sqlite3_stmt * statement, int index), (statement, index), SQLITE_NOMEM)
SQLITE(sqlite3_bind_blob64,
       (sqlite3_stmt * statement, int index, const void *data, sqlite3_uint64 size,
        sqlite3_destructor_type destroy),
       (statement, index, data, size, destroy), SQLITE_NOMEM)
SQLITE(sqlite3_file_control, (sqlite3 * database, const char *name, int operation, void *argument),
       (database, name, operation, argument), SQLITE_IOERR)
SQLITE(sqlite3_wal_checkpoint_v2,
       (sqlite3 * database, const char *name, int mode, int *logged, int *moved),
       (database, name, mode, logged, moved), SQLITE_IOERR)
SQLITE(sqlite3_open_v2, (const char *path, sqlite3 **database, int flags, const char *vfs),
       (path, database, flags, vfs), (*database = NULL, SQLITE_NOMEM))
SQLITE(sqlite3_prepare_v3,
       (sqlite3 * database, const char *text, int size, unsigned flags, sqlite3_stmt **statement,
        const char **rest),
       (database, text, size, flags, statement, rest), (*statement = NULL, SQLITE_NOMEM))

DECLARE(int, openat64, (int fd, const char *path, int flags, ...));
int __wrap_openat64(int fd, const char *path, int flags, ...)
{
        mode_t mode = 0;
        va_list rest;

        if (DISK_FAILS("openat", fd, path)) {
                errno = EIO;
                return -1;
        }
        va_start(rest, flags);
        if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE)
                mode = va_arg(rest, mode_t);
        va_end(rest);
        return __real_openat64(fd, path, flags, mode);
}

/* Only the cache's reads and writes go through a ring. */
DECLARE(int, io_uring_wait_cqe_timeout, (struct io_uring *, struct io_uring_cqe **, void *));
int __wrap_io_uring_wait_cqe_timeout(struct io_uring *ring, struct io_uring_cqe **done, void *limit)
{
        int result = __real_io_uring_wait_cqe_timeout(ring, done, limit);

        if (result == 0 && plan_strikes(PLAN_DISK, "io_uring"))
                (*done)->res = -EIO;
        return result;
}

__attribute__((constructor)) static void wrap_json(void)
{
        json_set_alloc_funcs(__wrap_malloc, free);
}
