#include "folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "cache/store_call.h"
#include "policy/ledger.h"

int folder_write_file(int folder_fd, const char *name, int flags, const void *bytes, size_t length)
{
        AUTO_CLOSE int fd =
                openat(folder_fd, name, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | flags, 0600);

        if (fd < 0)
                return -errno;
        ssize_t written = write(fd, bytes, length);
        if (written < 0 || fdatasync(fd) < 0)
                return -errno;
        return (size_t)written == length ? 0 : -ENOSPC;
}

int folder_each(int folder_fd, const char *name, int (*visit)(void *context, const char *name),
                void *context)
{
        AUTO_CLOSE int fd =
                openat(folder_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        DIR *folder = fd < 0 ? NULL : fdopendir(fd);
        int result = 0;

        if (!folder)
                return -errno;
        take_fd(&fd);
        while (result == 0) {
                errno = 0;
                const struct dirent *entry = readdir(folder);
                if (!entry) {
                        result = -errno;
                        break;
                }
                if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                        result = visit(context, entry->d_name);
        }
        closedir(folder);
        return result;
}

int store_remove_catalog(int folder_fd)
{
        /* Without its database a WAL is ignored, while the reverse would bring old rows back. */
        static const char *const names[] = {STORE_CATALOG_NAME, STORE_CATALOG_NAME "-wal",
                                            STORE_CATALOG_NAME "-journal"};

        for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
                if (unlinkat(folder_fd, names[i], 0) < 0 && errno != ENOENT)
                        return -errno;
        return 0;
}

/* Parents are open to all, since other users' caches may come to lie beside this one. */
static int make_folders(const char *path)
{
        char parent[PATH_MAX];

        if (mkdir(path, 0700) == 0 || errno == EEXIST)
                return 0;
        if (errno != ENOENT)
                return -errno;
        for (const char *end = strchr(path, '/'); end; end = strchr(end + 1, '/')) {
                if (end == path || end[strspn(end, "/")] == '\0')
                        continue;
                snprintf(parent, sizeof(parent), "%.*s", (int)(end - path), path);
                if (mkdir(parent, 0755) < 0 && errno != EEXIST)
                        return -errno;
        }
        return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -errno;
}

static int find_foreign(void *context, const char *name)
{
        static const char *const own[] = {MARKER_NAME,
                                          MARKER_NAME ".new",
                                          IDS_NAME,
                                          PROBE_NAME,
                                          DATA_NAME,
                                          STORE_CATALOG_NAME,
                                          STORE_CATALOG_NAME "-wal",
                                          STORE_CATALOG_NAME "-journal",
                                          STORE_CATALOG_NAME ".damaged",
                                          "lost+found"};

        if (strncmp(name, LEDGER_NAME, strlen(LEDGER_NAME)) == 0)
                return 0;
        for (size_t i = 0; i < ARRAY_LENGTH(own); i++)
                if (strcmp(name, own[i]) == 0)
                        return 0;
        snprintf(context, NAME_MAX + 1, "%s", name);
        return -ENOTEMPTY;
}

static bool holds(int folder_fd, const char *name)
{
        return faccessat(folder_fd, name, F_OK, 0) == 0;
}

/* A folder without a sound marker is taken only if all that it holds is plainly ours. */
static int check_unmarked(int fd, char foreign[NAME_MAX + 1])
{
        int result = folder_each(fd, ".", find_foreign, foreign);

        if (result == 0 && holds(fd, STORE_CATALOG_NAME) && !holds(fd, MARKER_NAME) &&
            !holds(fd, DATA_NAME)) {
                snprintf(foreign, NAME_MAX + 1, STORE_CATALOG_NAME);
                return -ENOTEMPTY;
        }
        return result;
}

static int refuse_unusable(const char *path, int error, struct failure *failure)
{
        return failure_set(failure, error,
                           "cannot use the cache folder %s: %s; give --cache a folder that you "
                           "may write",
                           path, error_text(error));
}

static int check_contents(int fd, const char *path, const char *source, struct marker *marker,
                          struct failure *failure)
{
        char foreign[NAME_MAX + 1];
        int result = marker_read(fd, marker);

        if (result == -EPROTONOSUPPORT)
                return failure_set(failure, result,
                                   "the cache folder %s has a newer format than this emberfs "
                                   "reads; upgrade emberfs, or give --cache another folder",
                                   path);
        if (result == 0 && strcmp(marker->source, source) != 0)
                return failure_set(failure, -EEXIST,
                                   "the cache folder %s belongs to another source, %s; give "
                                   "--cache another folder, or remove this one",
                                   path, marker->source);
        if (result == -ENOENT || result == -EUCLEAN) {
                marker->disk_id = 0;
                result = check_unmarked(fd, foreign);
        }
        if (result == -ENOTEMPTY)
                return failure_set(failure, result,
                                   "the cache folder %s holds other files, such as %s; give "
                                   "--cache a new or empty folder",
                                   path, foreign);
        return result < 0 ? refuse_unusable(path, result, failure) : 0;
}

int folder_claim(const char *path, const char *source, struct marker *marker,
                 struct failure *failure)
{
        struct stat status;
        int result = make_folders(path);

        if (result < 0)
                return refuse_unusable(path, result, failure);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &status) < 0)
                return refuse_unusable(path, -errno, failure);
        if (status.st_uid != geteuid())
                return failure_set(failure, -EPERM,
                                   "the cache folder %s is owned by another user (uid %u); give "
                                   "--cache a folder of your own",
                                   path, status.st_uid);
        if (status.st_mode & (S_IWGRP | S_IWOTH))
                return failure_set(failure, -EPERM,
                                   "the cache folder %s is writable by other users; run chmod 700 "
                                   "on it, or give --cache a new folder",
                                   path);
        if (faccessat(fd, ".", W_OK | X_OK, AT_EACCESS) < 0)
                return refuse_unusable(path, -errno, failure);
        if (flock(fd, LOCK_EX | LOCK_NB) < 0)
                return errno != EWOULDBLOCK
                               ? refuse_unusable(path, -errno, failure)
                               : failure_set(failure, -EBUSY,
                                             "the cache folder %s is locked, in use by another "
                                             "emberfs mount; unmount that, or give --cache "
                                             "another folder",
                                             path);
        result = check_contents(fd, path, source, marker, failure);
        if (result < 0)
                return result;
        if ((status.st_mode & 0777) != 0700 && fchmod(fd, 0700) < 0)
                return refuse_unusable(path, -errno, failure);
        return take_fd(&fd);
}

int folder_mark(int folder_fd, uint64_t *disk_id, const char *source,
                const struct source_identity *identity)
{
        struct marker marker = {.identity = *identity};

        if (*disk_id == 0 && getrandom(disk_id, sizeof(*disk_id), GRND_NONBLOCK) < 0)
                *disk_id = clock_wall_ns();
        marker.disk_id = *disk_id;
        snprintf(marker.source, sizeof(marker.source), "%s", source);
        return marker_write(folder_fd, &marker);
}
