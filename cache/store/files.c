/* Everything on cache files but transfers. What may block runs on a disk's thread. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "disk.h"

#define ID_DIGITS 16
/* Files made together share a folder, whose blocks are then written together. */
#define IDS_PER_RUN 256
/* The monitor removes empty folders, so one may vanish between its making and its first file. */
#define CREATE_ATTEMPTS 4
/* From this many files on, one sync of the filesystem costs less than one for each. */
#define MIN_FILES_FOR_SYNCFS 64
/* A sync may have to wait for everything else that is dirty on the disk. */
#define SYNC_PATIENCE 10

#ifndef RESOLVE_CACHED
#define RESOLVE_CACHED 0x20
#endif

struct request {
        uint64_t id;
        uint64_t offset;
        uint64_t bytes;
        unsigned folder;
        int flags;
        const char *data; /* If set, so many bytes. The operation makes a copy. */
        bool was_lent;
        /* These are the operation's until its caller has taken them. */
        int fd;
        uint64_t *ids;
        size_t id_count;
        size_t id_room;
        struct store_file_status status;
};

typedef int (*action)(struct disk *disk, const char *path, struct request *request);

struct operation {
        struct store_call call;
        action act;
        struct request request;
        char data[];
};

static unsigned folder_of(uint64_t id)
{
        return id / IDS_PER_RUN % STORE_FOLDERS;
}

void file_folder_path(char path[FILE_PATH_BYTES], unsigned folder)
{
        snprintf(path, FILE_PATH_BYTES, DATA_NAME "/%02x", folder);
}

static void file_path(char path[FILE_PATH_BYTES], uint64_t id)
{
        snprintf(path, FILE_PATH_BYTES, DATA_NAME "/%02x/%016" PRIx64, folder_of(id), id);
}

/* A FIFO in a file's place must not hold up a reader. */
static int full_flags(int flags)
{
        return flags | O_CLOEXEC | O_NOFOLLOW | O_NOATIME |
               ((flags & O_ACCMODE) == O_RDONLY ? O_NONBLOCK : 0);
}

static int open_path(const struct disk *disk, const char *path, int flags)
{
        if (disk->folder_fd < 0)
                return flags & O_CREAT ? -ENOSPC : -ENOENT;
        int fd = openat(disk->folder_fd, path, full_flags(flags), 0600);
        return fd < 0 ? -errno : fd;
}

static int64_t run_operation(struct store_call *call)
{
        struct operation *operation = CONTAINER_OF(call, struct operation, call);
        char path[FILE_PATH_BYTES];

        file_path(path, operation->request.id);
        return operation->act(call->disk, path, &operation->request);
}

static void free_operation(struct store_call *call)
{
        struct operation *operation = CONTAINER_OF(call, struct operation, call);

        cleanup_close(&operation->request.fd);
        free(operation->request.ids);
        free(operation);
}

/* Takes the request's ids. On 0 the request holds the results, which are then the caller's. */
static int perform_within(struct disk *disk, action act, struct request *request,
                          int64_t timeout_ns)
{
        struct operation *operation =
                malloc(sizeof(*operation) + (request->data ? request->bytes : 0));

        if (!operation) {
                free(request->ids);
                return -ENOMEM;
        }
        *operation = (struct operation){.act = act, .request = *request};
        operation->request.fd = -1;
        if (request->data)
                operation->request.data = memcpy(operation->data, request->data, request->bytes);
        store_call_init(&operation->call, run_operation, free_operation);
        int64_t result = disk->state == DISK_FAILED
                                 ? -EIO
                                 : disk_judge(disk, disk_call(disk, &operation->call, timeout_ns));
        if (result == 0) {
                *request = operation->request;
                operation->request = (struct request){.fd = -1};
        }
        store_call_unref(&operation->call);
        return (int)result;
}

static int perform(struct disk *disk, action act, struct request *request)
{
        return perform_within(disk, act, request, disk->store->deadline_ns);
}

/* Succeeds only for reading, and if the kernel has the name and the inode in memory. So it needs no
 * deadline. */
static int open_from_memory(struct disk *disk, uint64_t id, int flags)
{
        const struct open_how how = {.flags = (unsigned)full_flags(flags),
                                     .resolve = RESOLVE_CACHED};
        char path[FILE_PATH_BYTES];

        if (!disk->honours_nowait || disk->state == DISK_FAILED || (flags & O_ACCMODE) != O_RDONLY)
                return -1;
        file_path(path, id);
        return (int)syscall(SYS_openat2, disk->folder_fd, path, &how, sizeof(how));
}

static int open_file(struct disk *disk, const char *path, struct request *request)
{
        request->fd = open_path(disk, path, request->flags);
        if (request->fd == -EINVAL && (request->flags & O_DIRECT)) {
                disk->direct_refused = true;
                request->fd = open_path(disk, path, request->flags & ~O_DIRECT);
        }
        if (request->fd >= 0 && disk->honours_nowait && (request->flags & O_ACCMODE) == O_RDONLY)
                residents_add(disk, request->id, request->fd);
        return MIN(request->fd, 0);
}

int file_open(struct disk *disk, uint64_t id, int flags)
{
        struct request request = {.id = id, .flags = flags};
        int result = 0;

        request.fd = open_from_memory(disk, id, flags);
        if (request.fd < 0)
                result = perform(disk, open_file, &request);
        if (result < 0)
                return result;
        /* io_uring would take O_NONBLOCK for a wish never to wait. */
        if ((flags & O_ACCMODE) == O_RDONLY)
                fcntl(request.fd, F_SETFL, fcntl(request.fd, F_GETFL) & ~O_NONBLOCK);
        return request.fd;
}

static int make_folder(const struct disk *disk, unsigned folder)
{
        char path[FILE_PATH_BYTES];

        file_folder_path(path, folder);
        if ((mkdirat(disk->folder_fd, DATA_NAME, 0700) < 0 && errno != EEXIST) ||
            (mkdirat(disk->folder_fd, path, 0700) < 0 && errno != EEXIST))
                return -errno;
        return 0;
}

/* An empty path stands for the descriptor itself. */
static int describe(int fd, const char *path, struct store_file_status *described)
{
        struct stat status;

        if (fstatat(fd, path, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
                return errno == EBADF ? -ENOENT : -errno;
        if (!S_ISREG(status.st_mode))
                return -ENOENT;
        *described = (struct store_file_status){status.st_size, status.st_blocks * S_BLKSIZE,
                                                clock_timespec_ns(status.st_mtim), status.st_ino};
        return 0;
}

static int fill_file(int fd, struct request *request)
{
        for (size_t done = 0; done < request->bytes;) {
                ssize_t count = TEMP_FAILURE_RETRY(
                        pwrite(fd, request->data + done, request->bytes - done, (off_t)done));

                if (count <= 0)
                        return count < 0 ? -errno : -EIO;
                done += (size_t)count;
        }
        return describe(fd, "", &request->status);
}

static int create_file(struct disk *disk, const char *path, struct request *request)
{
        int result = disk->folder_fd < 0 ? -ENOSPC : ids_record(disk);
        AUTO_CLOSE int fd = -ENOENT;

        for (int i = 0; result == 0 && fd == -ENOENT && i < CREATE_ATTEMPTS; i++) {
                fd = open_path(disk, path, O_WRONLY | O_CREAT | O_EXCL);
                if (fd == -ENOENT)
                        result = make_folder(disk, folder_of(request->id));
        }
        if (result < 0 || fd < 0)
                return result < 0 ? result : fd;
        disk->folder_changed[folder_of(request->id)] = true;
        open_files_forget(disk, request->id);
        if (request->data)
                return fill_file(fd, request);
        if (ftruncate(fd, request->bytes) < 0) {
                result = -errno;
                unlinkat(disk->folder_fd, path, 0);
        }
        return result;
}

int store_create(struct store *store, struct store_file file, uint64_t size_bytes)
{
        return perform(&store->disks[file.disk], create_file,
                       &(struct request){.id = file.id, .bytes = size_bytes});
}

int store_create_whole(struct store *store, struct store_file file, const void *data, size_t length,
                       struct store_file_status *status)
{
        struct request request = {.id = file.id, .bytes = length, .data = data};
        int result = perform(&store->disks[file.disk], create_file, &request);

        *status = request.status;
        return result;
}

static int punch_file(struct disk *disk, const char *path, struct request *request)
{
        AUTO_CLOSE int fd = open_path(disk, path, O_WRONLY);
        int mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;

        if (fd < 0)
                return fd;
        return fallocate(fd, mode, request->offset, request->bytes) < 0 ? -errno : 0;
}

int store_punch(struct store *store, struct store_file file, uint64_t offset, uint64_t length)
{
        /* Where the range ends inside the file's last block, that block would stay allocated. */
        struct store_file_status status;
        uint64_t end = store_footprint(store, file.disk, offset + length);

        if (end != offset + length && store_stat(store, file, &status) == 0 &&
            offset + length >= status.size_bytes)
                length = end - offset;
        return perform(&store->disks[file.disk], punch_file,
                       &(struct request){.id = file.id, .offset = offset, .bytes = length});
}

static int truncate_file(struct disk *disk, const char *path, struct request *request)
{
        AUTO_CLOSE int fd = open_path(disk, path, O_WRONLY);

        if (fd < 0)
                return fd;
        return ftruncate(fd, request->bytes) < 0 ? -errno : 0;
}

int store_truncate(struct store *store, struct store_file file, uint64_t size_bytes)
{
        return perform(&store->disks[file.disk], truncate_file,
                       &(struct request){.id = file.id, .bytes = size_bytes});
}

static int unlink_file(struct disk *disk, const char *path, struct request *request)
{
        int result = 0;

        if (request->was_lent)
                result = lingering_unlink(disk, path, request->bytes);
        else if (unlinkat(disk->folder_fd, path, 0) < 0 && errno != ENOENT)
                result = -errno;
        open_files_forget(disk, request->id);
        if (request->was_lent)
                lingering_collect(disk);
        disk->folder_changed[folder_of(request->id)] = true;
        return result;
}

int store_unlink(struct store *store, struct store_file file, uint64_t bytes, bool was_lent)
{
        int result =
                perform(&store->disks[file.disk], unlink_file,
                        &(struct request){.id = file.id, .bytes = bytes, .was_lent = was_lent});

        if (result == 0 && !was_lent)
                store_release(store, file.disk, bytes);
        return result;
}

static int stat_file(struct disk *disk, const char *path, struct request *request)
{
        int result = describe(disk->folder_fd, path, &request->status);

        if (result == -ENOENT)
                open_files_forget(disk, request->id);
        return result;
}

int store_stat(struct store *store, struct store_file file, struct store_file_status *status)
{
        struct request request = {.id = file.id};
        int result = perform(&store->disks[file.disk], stat_file, &request);

        *status = request.status;
        return result;
}

static int open_and_stat(struct disk *disk, const char *path, struct request *request)
{
        if (open_file(disk, path, request) == 0 && describe(request->fd, "", &request->status) == 0)
                return 0;

        /* Whatever else bears the name, the file is gone. */
        int result = stat_file(disk, path, request);
        return result < 0 ? result : request->fd < 0 ? request->fd : -EIO;
}

int store_open_file(struct store *store, struct store_file file, struct store_file_status *status)
{
        struct disk *disk = &store->disks[file.disk];
        struct request request = {.id = file.id, .flags = O_RDONLY};
        AUTO_CLOSE int fd = open_from_memory(disk, file.id, request.flags);

        if (fd >= 0 && describe(fd, "", status) == 0)
                return take_fd(&fd);

        int result = perform(disk, open_and_stat, &request);
        *status = request.status;
        return result < 0 ? result : request.fd;
}

static int forget_file(struct disk *disk, const char *path, struct request *request)
{
        open_files_forget(disk, request->id);
        return 0;
}

int store_reopen(struct store *store, struct store_file file)
{
        return perform(&store->disks[file.disk], forget_file, &(struct request){.id = file.id});
}

int store_locate(struct store *store, uint64_t id)
{
        struct store_file_status status;

        for (unsigned i = 0; i < store->disk_count; i++)
                if (store_stat(store, (struct store_file){id, i}, &status) == 0)
                        return (int)i;
        return -ENOENT;
}

static int begin_writeback(int fd)
{
        /* Only a head start: the sync that follows reports any error. */
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
        return 0;
}

static int finish_writeback(int fd)
{
        if (fdatasync(fd) < 0)
                return -errno;
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        return 0;
}

/* Before Linux 5.8, syncfs() does not report a failed write, but this does. */
static int check_writeback(int fd)
{
        if (sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE) < 0)
                return -errno;
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        return 0;
}

static int each_file(struct disk *disk, const struct request *request, int (*step)(int fd))
{
        for (size_t i = 0; i < request->id_count; i++) {
                char path[FILE_PATH_BYTES];

                file_path(path, request->ids[i]);
                AUTO_CLOSE int fd = open_path(disk, path, O_RDONLY);
                int result = fd < 0 ? fd : step(fd);
                if (result < 0 && result != -ENOENT)
                        return result;
        }
        return 0;
}

static int sync_files(struct disk *disk, const char *path, struct request *request)
{
        if (request->id_count >= MIN_FILES_FOR_SYNCFS)
                return syncfs(disk->folder_fd) < 0 ? -errno
                                                   : each_file(disk, request, check_writeback);
        int result = each_file(disk, request, begin_writeback);
        return result < 0 ? result : each_file(disk, request, finish_writeback);
}

int store_sync(struct store *store, unsigned disk, const uint64_t *ids, size_t count)
{
        if (count == 0)
                return 0;
        struct request request = {.ids = calloc(count, sizeof(*ids)), .id_count = count};
        if (!request.ids)
                return -ENOMEM;
        memcpy(request.ids, ids, count * sizeof(*ids));
        int result = perform_within(&store->disks[disk], sync_files, &request,
                                    SYNC_PATIENCE * store->deadline_ns);
        if (result == 0)
                free(request.ids);
        return result;
}

static int note_id(void *context, const char *name)
{
        struct request *request = context;
        uint64_t id = strtoull(name, NULL, 16);

        if (strspn(name, "0123456789abcdef") != ID_DIGITS || name[ID_DIGITS] != '\0' ||
            folder_of(id) != request->folder)
                return 0;
        if (request->id_count == request->id_room) {
                size_t room = MAX(2 * request->id_room, IDS_PER_RUN);
                uint64_t *ids = reallocarray(request->ids, room, sizeof(*ids));

                if (!ids)
                        return -ENOMEM;
                request->ids = ids;
                request->id_room = room;
        }
        request->ids[request->id_count++] = id;
        return 0;
}

static int list_folder(struct disk *disk, const char *path, struct request *request)
{
        char folder[FILE_PATH_BYTES];

        file_folder_path(folder, request->folder);
        int result = folder_each(disk->folder_fd, folder, note_id, request);
        return result == -ENOENT || result == -EBADF ? 0 : result;
}

int store_list(struct store *store, unsigned disk, unsigned folder, uint64_t **ids, size_t *count)
{
        struct request request = {.folder = folder};
        int result = perform(&store->disks[disk], list_folder, &request);

        *ids = request.ids;
        *count = request.id_count;
        return result;
}
