#include "resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/path.h"

#define RACE_ATTEMPTS 4

static pthread_once_t probed = PTHREAD_ONCE_INIT;
static bool has_openat2;

/* A sandbox may refuse it with any error, but only the real call finds fault with its size. */
static void probe_openat2(void)
{
        has_openat2 = syscall(SYS_openat2, AT_FDCWD, "", NULL, (size_t)0) < 0 && errno == EINVAL;
}

struct descriptor_path resolve_descriptor(int fd)
{
        struct descriptor_path path;

        (void)snprintf(path.text, sizeof(path.text), "/proc/thread-self/fd/%d", fd);
        return path;
}

int resolve_reopen(int fd, int flags)
{
        int reopened = open(resolve_descriptor(fd).text, flags);

        return reopened < 0 ? -errno : reopened;
}

int resolve_peek(int fd, struct stat *status)
{
        struct statx known;

        if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &known) < 0)
                return fstat(fd, status) < 0 ? -errno : 0;
        *status = (struct stat){.st_mode = known.stx_mode & S_IFMT,
                                .st_dev = makedev(known.stx_dev_major, known.stx_dev_minor)};
        return 0;
}

static int open_folder(int parent, const char *name)
{
        int fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
        char text;

        if (fd >= 0)
                return fd;
        if (errno != ENOTDIR)
                return -errno;
        return readlinkat(parent, name, &text, 1) < 0 ? -ENOTDIR : -ELOOP;
}

int resolve_walk(int folder, const char *path, int flags, mode_t mode)
{
        AUTO_CLOSE int held = -1;
        char parts[PATH_BYTES];
        char *name = parts;

        (void)snprintf(parts, sizeof(parts), "%s", path + 1);
        for (char *slash; (slash = strchr(name, '/')); name = slash + 1) {
                *slash = '\0';
                folder = open_folder(folder, name);
                if (folder < 0)
                        return folder;
                cleanup_close(&held);
                held = folder;
        }

        int fd = openat(folder, name, flags | O_NOFOLLOW, mode);
        return fd < 0 ? -errno : fd;
}

int resolve_open(int folder, const char *path, int flags, mode_t mode)
{
        struct open_how how = {.flags = (unsigned)(flags | O_NOFOLLOW),
                               .mode = flags & O_CREAT ? mode & ALLPERMS : 0,
                               .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};

        if (!path_is_valid(path))
                return -EINVAL;
        if (!path[1])
                return resolve_reopen(folder, flags);

        pthread_once(&probed, probe_openat2);
        for (int attempt = 0; has_openat2 && attempt < RACE_ATTEMPTS; attempt++) {
                int fd = (int)syscall(SYS_openat2, folder, path + 1, &how, sizeof(how));

                if (fd >= 0)
                        return fd;
                if (errno != EAGAIN)
                        return -errno;
        }
        return resolve_walk(folder, path, flags, mode);
}
