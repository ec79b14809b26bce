/* Opens, reads and closes source files.
 *
 * F1: a name is opened for I/O only once it is known to hold a regular file or a folder, since
 *     opening a device or a FIFO has effects and may block.
 * F2: a read fetches only what was asked, and leaves nothing in the source's page cache. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "call.h"
#include "resolve.h"

#define IO_FLAGS (O_ACCMODE | O_APPEND | O_SYNC | O_DSYNC | O_NOATIME)
#define RACE_ATTEMPTS 8

static int io_flags(int flags)
{
        return flags & O_PATH ? flags & (O_PATH | O_DIRECTORY) : flags & (IO_FLAGS | O_DIRECTORY);
}

static bool only_reads(int flags)
{
        return (flags & (O_ACCMODE | O_PATH | O_DIRECTORY)) == O_RDONLY;
}

/* Made before the open, so that nothing is created on the source by a call that fails. */
static int file_create(struct source *source, struct caller *caller, struct source_file **file)
{
        AUTO_FREE struct source_file *made = malloc(sizeof(*made));

        if (!made)
                return -ENOMEM;
        *made = (struct source_file){
                .source = source,
                .references = 1,
                .fd = -1,
                .opened_size_bytes = -1,
                .opener = {.uid = caller->uid, .gid = caller->gid, .groups_known = true}};
        if (identity_differs(&source->identity, caller)) {
                int result = caller_copy(&made->opener, caller);

                if (result < 0)
                        return result;
        }
        pthread_mutex_init(&made->position_lock, NULL);
        *file = take_pointer(&made);
        return 0;
}

static int file_take_descriptor(struct source_file *file, int fd, int flags)
{
        if (fd < 0)
                return fd;
        file->fd = fd;
        file->flags = flags;
        file->source->open_files++;
        return 0;
}

/* F2. On NFS and FUSE a direct read is one round trip, where a buffered one is a series of them,
 * each the size of the read-ahead window. The flag is set after the open to keep it from a FUSE
 * server, which might then want aligned buffers. */
static void prepare_reads(struct source_file *file, bool directly)
{
        if (directly && only_reads(file->flags))
                file->direct = fcntl(file->fd, F_SETFL, file->flags | O_DIRECT) == 0;
        (void)posix_fadvise(file->fd, 0, 0, POSIX_FADV_RANDOM);
}

/* Opening in two steps would take the client's word for which file has the name. */
static void refresh_parent(struct call *call, const char *path)
{
        AUTO_CLOSE int parent = call_open_parent(call, path);
        struct statx unwanted;

        if (parent >= 0)
                (void)statx(parent, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_CTIME,
                            &unwanted);
}

static int open_regular(struct call *call, const char *path, int flags)
{
        struct stat status;

        if (call->root->opens_by_name)
                refresh_parent(call, path);

        AUTO_CLOSE int named = call_open(call, path, O_PATH, 0);
        int result = named < 0 ? named : resolve_peek(named, &status);
        if (result < 0)
                return result;
        if (!S_ISREG(status.st_mode))
                return -ESTALE;
        result = open(resolve_descriptor(named).text, flags);
        return result < 0 ? call_error(call) : result;
}

static int open_existing(struct call *call, const char *path, int flags)
{
        if (flags & (O_PATH | O_DIRECTORY))
                return call_open(call, path, flags, 0);

        /* NFS learns only in the open that the name's file is gone, and then looks it up anew. */
        int fd = open_regular(call, path, flags);
        return fd == -ESTALE ? open_regular(call, path, flags) : fd;
}

static int open_new(struct call *call, const char *path, const struct source_opening *opening)
{
        mode_t mode = opening->mode;
        int previous = identity_set_umask(opening->umask, &mode);
        int fd = call_open(call, path, io_flags(opening->flags) | O_CREAT | O_EXCL, mode);

        identity_reset_umask(previous);
        return fd;
}

static int open_descriptor(struct call *call, const char *path,
                           const struct source_opening *opening)
{
        int flags = io_flags(opening->flags);

        if (!(opening->flags & O_CREAT) || flags & (O_PATH | O_DIRECTORY))
                return open_existing(call, path, flags);
        for (int attempt = 0; attempt < RACE_ATTEMPTS; attempt++) {
                int fd = open_new(call, path, opening);

                if (fd != -EEXIST || opening->flags & O_EXCL)
                        return fd;
                fd = open_existing(call, path, flags);
                if (fd != -ENOENT)
                        return fd;
        }
        return -ESTALE;
}

int source_open(struct source *source, struct caller *caller, const char *path,
                const struct source_opening *opening, struct source_file **file,
                struct stat *status)
{
        AUTO_SOURCE_FILE struct source_file *made = NULL;
        AUTO_CALL struct call call = {0};
        int result = file_create(source, caller, &made);

        if (result == 0)
                result = call_begin(&call, source, caller);
        if (result == 0)
                result = file_take_descriptor(made, open_descriptor(&call, path, opening),
                                              io_flags(opening->flags));
        if (result == 0)
                result = call_stat(&call, made->fd, status, NULL);
        if (result != 0)
                return result;
        made->inode = status->st_ino;
        made->opened_size_bytes = status->st_size;
        prepare_reads(made, call.root->reads_directly && status->st_dev == call.root->device);
        *file = take_pointer(&made);
        return 0;
}

int source_file_adopt(struct source *source, int fd, uint64_t inode, uid_t uid, gid_t gid,
                      struct source_file **file)
{
        struct caller opener = {.uid = uid, .gid = gid};
        int flags = fcntl(fd, F_GETFL);

        if (flags < 0)
                return -errno;

        int result = file_create(source, &opener, file);
        if (result < 0)
                return result;
        (*file)->inode = inode;
        (*file)->direct = flags & O_DIRECT;
        return file_take_descriptor(*file, fd, io_flags(flags));
}

int source_file_reopen(struct source_file *file, struct caller *caller, int flags,
                       struct source_file **reopened)
{
        AUTO_SOURCE_FILE struct source_file *made = NULL;
        AUTO_CALL struct call call = {0};
        struct stat status;
        int result = file_create(file->source, caller, &made);

        if (result == 0)
                result = call_begin_on(&call, file->source, caller,
                                       (struct source_target){.file = file});
        if (result == 0)
                result = resolve_peek(file->fd, &status);
        if (result != 0)
                return result;
        if (!(flags & O_PATH) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
                return -ESTALE;
        result = file_take_descriptor(made, resolve_reopen(file->fd, io_flags(flags)),
                                      io_flags(flags));
        if (result < 0)
                return result;
        made->inode = file->inode;
        prepare_reads(made, file->direct);
        *reopened = take_pointer(&made);
        return 0;
}

struct source_file *source_file_ref(struct source_file *file)
{
        if (file)
                file->references++;
        return file;
}

void source_file_unref(struct source_file *file)
{
        if (!file || atomic_fetch_sub(&file->references, 1) != 1)
                return;
        if (file->fd >= 0) {
                AUTO_CALL struct call call = {0};

                call_begin_watch(&call, file->source);
                (void)call_status(&call, close(file->fd));
                file->source->open_files--;
        }
        caller_clear(&file->opener);
        pthread_mutex_destroy(&file->position_lock);
        free(file);
}

int source_file_fd(const struct source_file *file)
{
        return file->fd;
}

unsigned source_open_files(struct source *source)
{
        return source->open_files;
}

int source_file_stat(struct source_file *file, struct stat *status)
{
        return source_stat(file->source, &file->opener, (struct source_target){.file = file},
                           status);
}

static ssize_t read_once(struct source_file *file, void *buffer, size_t length, off_t offset)
{
        bool direct = file->direct;
        ssize_t count = TEMP_FAILURE_RETRY(pread(file->fd, buffer, length, offset));

        if (count < 0 && errno == EINVAL && direct && fcntl(file->fd, F_SETFL, file->flags) == 0) {
                file->direct = false;
                count = TEMP_FAILURE_RETRY(pread(file->fd, buffer, length, offset));
        }
        /* On a writer's file this would start a write-back with each read. */
        if (count > 0 && !file->direct && only_reads(file->flags))
                (void)posix_fadvise(file->fd, offset, count, POSIX_FADV_DONTNEED);
        return count;
}

ssize_t source_file_read(struct source_file *file, void *buffer, size_t length, uint64_t offset)
{
        AUTO_CALL struct call call = {0};
        size_t done = 0;
        int result = call_begin_transfer(&call, file);

        if (result < 0)
                return result;
        while (done < length) {
                ssize_t count = read_once(file, (char *)buffer + done, length - done,
                                          (off_t)(offset + done));

                if (count < 0)
                        return call_error(&call);
                counter_add(file->source->counters, COUNTER_SOURCE_READ_BYTES, (uint64_t)count);
                done += (size_t)count;
                /* Where a short read ends at the known size, asking again would be a wasted trip.
                 */
                if (count == 0 || (int64_t)(offset + done) == file->opened_size_bytes)
                        break;
        }
        return (ssize_t)done;
}

off_t source_file_seek(struct source_file *file, off_t offset, int whence)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_as_opener(&call, file);

        if (result < 0)
                return result;

        AUTO_LOCK(&file->position_lock);
        offset = lseek(file->fd, offset, whence);
        return offset < 0 ? call_error(&call) : offset;
}
