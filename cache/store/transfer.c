/* Reads and writes of cache files.
 *
 * Each thread has a channel: an aligned buffer and, where possible, a ring of its own. All I/O goes
 * through that buffer. When a deadline passes, the thread leaves the whole channel to the call that
 * is stuck in it and makes a new one (T2). */
#include <liburing.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "disk.h"

#define ALIGNMENT_BYTES UINT64_C(4096)
#define HUGE_PAGE_BYTES (2 * MIB)
/* Holds one aligned huge page, which is the buffer. */
#define MAPPING_BYTES (2 * HUGE_PAGE_BYTES)
/* From this length on, a read is much faster into one huge page than into hundreds of small ones.
 */
#define MIN_HUGE_READ_BYTES (512 * KIB)

/* A lone small read from a fast disk ends sooner than its processor could sleep and wake. */
#define MAX_POLLED_BYTES (16 * KIB)
#define MAX_POLL_NS (MILLISECOND_NS / 5)

struct channel {
        struct store_call call;
        struct io_uring ring;
        bool has_ring;
        bool ring_refused;
        bool in_ring; /* The kernel has the transfer. */
        bool is_huge;
        char *mapping;
        char *buffer;
        /* The transfer in progress. */
        struct open_file *file;
        bool writes;
        char *data;
        size_t length;
        uint64_t offset;
};

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t channel_key;
static int key_error;

static int open_ring(struct io_uring *ring)
{
        int result = io_uring_queue_init(2, ring, 0);

        if (result == 0 && !(ring->features & IORING_FEAT_EXT_ARG)) {
                io_uring_queue_exit(ring);
                return -EOPNOTSUPP;
        }
        return result;
}

void transfer_probe_io_uring(char *reason, size_t size)
{
        struct io_uring ring;
        int result = open_ring(&ring);

        if (result == 0)
                io_uring_queue_exit(&ring);
        else if (result == -EOPNOTSUPP)
                snprintf(reason, size, "needs Linux 5.11 or later");
        else
                snprintf(reason, size, "refused by the kernel: %s", error_text(result));
}

static void drop_ring(struct channel *channel)
{
        if (channel->has_ring)
                io_uring_queue_exit(&channel->ring);
        channel->has_ring = false;
        channel->ring_refused = true;
}

static void free_channel(struct store_call *call)
{
        struct channel *channel = CONTAINER_OF(call, struct channel, call);

        open_file_unref(channel->file);
        drop_ring(channel);
        /* A buffer that the kernel may still write is never given back. */
        if (!channel->in_ring)
                munmap(channel->mapping, MAPPING_BYTES);
        free(channel);
}

/* Returns -ETIMEDOUT, with in_ring still set, if the time passes. */
static int64_t reap(struct channel *channel, int64_t timeout_ns)
{
        /* Slices, for the same reason as in disk_call(). */
        int64_t slice_ns = MIN(timeout_ns, SECOND_NS);
        struct io_uring_cqe *completion;

        while (timeout_ns > 0) {
                struct __kernel_timespec slice = {slice_ns / SECOND_NS, slice_ns % SECOND_NS};
                int result = io_uring_wait_cqe_timeout(&channel->ring, &completion, &slice);

                if (result == 0) {
                        result = completion->res;
                        io_uring_cqe_seen(&channel->ring, completion);
                        channel->in_ring = false;
                        return result;
                }
                if (result == -EINTR)
                        continue;
                if (result != -ETIME)
                        clock_sleep(slice_ns);
                timeout_ns -= slice_ns;
        }
        return -ETIMEDOUT;
}

/* As reap(). Polls first where that is likely to pay. */
static int64_t await(struct disk *disk, struct channel *channel, int64_t timeout_ns)
{
        bool is_alone = atomic_fetch_add(&disk->transfer_count, 1) == 0;
        bool is_small = !channel->writes && channel->length <= MAX_POLLED_BYTES;
        int64_t end_ns = clock_monotonic_ns() + MAX_POLL_NS;

        while (is_alone && is_small && disk->is_quick && !io_uring_cq_ready(&channel->ring) &&
               clock_monotonic_ns() < end_ns)
                continue;

        int64_t result = reap(channel, timeout_ns);
        if (is_small)
                disk->is_quick = clock_monotonic_ns() < end_ns;
        disk->transfer_count--;
        return result;
}

static int64_t run_on_thread(struct store_call *call)
{
        struct channel *channel = CONTAINER_OF(call, struct channel, call);

        if (channel->in_ring)
                return reap(channel, FOREVER_NS);
        ssize_t count =
                channel->writes
                        ? pwrite(channel->file->fd, channel->data, channel->length, channel->offset)
                        : pread(channel->file->fd, channel->data, channel->length, channel->offset);
        return count < 0 ? -errno : count;
}

static void end_of_thread(void *channel)
{
        store_call_unref(&((struct channel *)channel)->call);
}

static void make_key(void)
{
        key_error = pthread_key_create(&channel_key, end_of_thread);
}

static struct channel *own_channel(void)
{
        pthread_once(&key_once, make_key);
        if (key_error)
                return NULL;
        struct channel *channel = pthread_getspecific(channel_key);
        if (channel)
                return channel;
        channel = calloc(1, sizeof(*channel));
        if (!channel)
                return NULL;
        channel->mapping = mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (channel->mapping == MAP_FAILED) {
                free(channel);
                return NULL;
        }
        channel->buffer = channel->mapping + -(uintptr_t)channel->mapping % HUGE_PAGE_BYTES;
        madvise(channel->mapping, MAPPING_BYTES, MADV_NOHUGEPAGE);
        store_call_init(&channel->call, run_on_thread, free_channel);
        if (pthread_setspecific(channel_key, channel) == 0)
                return channel;
        store_call_unref(&channel->call);
        return NULL;
}

static bool submit(struct disk *disk, struct channel *channel)
{
        if (disk->store->io_uring_reason[0] || channel->ring_refused)
                return false;
        if (!channel->has_ring)
                channel->has_ring = open_ring(&channel->ring) == 0;
        struct io_uring_sqe *entry = channel->has_ring ? io_uring_get_sqe(&channel->ring) : NULL;
        if (entry) {
                io_uring_prep_rw(channel->writes ? IORING_OP_WRITE : IORING_OP_READ, entry,
                                 channel->file->fd, channel->data, channel->length,
                                 channel->offset);
                /* Other filesystems may block in the submission, where no deadline reaches. */
                io_uring_sqe_set_flags(entry, disk->honours_nowait ? 0 : IOSQE_ASYNC);
                channel->in_ring = io_uring_submit(&channel->ring) == 1;
        }
        if (!channel->in_ring)
                drop_ring(channel);
        return channel->in_ring;
}

/* Makes the transfer that the channel describes. After -ETIMEDOUT the channel is gone. */
static int64_t transfer(struct disk *disk, struct channel *channel, uint64_t id, bool direct)
{
        int64_t timeout_ns = disk->store->deadline_ns;
        int flags = (channel->writes ? O_RDWR : O_RDONLY) | (direct ? O_DIRECT : 0);
        int64_t result =
                disk->state == DISK_FAILED ? -EIO : open_files_get(disk, id, flags, &channel->file);

        if (result < 0)
                return result;
        if (submit(disk, channel)) {
                result = await(disk, channel, timeout_ns);
                if (channel->in_ring)
                        disk_call(disk, &channel->call, 0);
                else if (result == -EAGAIN || result == -EINTR || result == -ECANCELED)
                        result = disk_call(disk, &channel->call, timeout_ns);
        } else {
                result = disk_call(disk, &channel->call, timeout_ns);
        }
        if (result == -ETIMEDOUT) {
                pthread_setspecific(channel_key, NULL);
                store_call_unref(&channel->call);
        } else {
                open_file_unref(take_pointer(&channel->file));
        }
        return disk_judge(disk, result);
}

/* Some filesystems accept O_DIRECT at open and refuse it later, as for a larger sector size. */
static int64_t transfer_best(struct disk *disk, struct channel *channel, uint64_t id, bool direct)
{
        direct = direct && !disk->direct_refused;
        int64_t result = transfer(disk, channel, id, direct);

        if (result != -EINVAL || !direct)
                return result;
        result = transfer(disk, channel, id, false);
        if (result >= 0)
                disk->direct_refused = true;
        return result;
}

ssize_t store_read(struct store *store, struct store_file file, uint64_t offset, size_t length,
                   const void **data)
{
        struct channel *channel = own_channel();
        size_t lead_bytes = offset % ALIGNMENT_BYTES;

        if (!channel)
                return -ENOMEM;
        if (length > STORE_MAX_IO_BYTES)
                return -EINVAL;
        if (length >= MIN_HUGE_READ_BYTES && !channel->is_huge) {
                madvise(channel->buffer, HUGE_PAGE_BYTES, MADV_DONTNEED);
                madvise(channel->buffer, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
                channel->is_huge = true;
        }
        channel->writes = false;
        channel->data = channel->buffer;
        channel->offset = offset - lead_bytes;
        channel->length = roundup(lead_bytes + length, ALIGNMENT_BYTES);
        int64_t count = transfer_best(&store->disks[file.disk], channel, file.id, true);
        if (count < 0)
                return count;
        *data = channel->buffer + lead_bytes;
        return (size_t)count > lead_bytes ? (ssize_t)MIN(count - lead_bytes, length) : 0;
}

int store_write(struct store *store, struct store_file file, uint64_t offset, const void *data,
                size_t length)
{
        struct channel *channel = own_channel();

        if (!channel)
                return -ENOMEM;
        if (length > STORE_MAX_IO_BYTES)
                return -EINVAL;
        if (data)
                memmove(channel->buffer, data, length);
        else
                memset(channel->buffer, 0, length);
        for (size_t done = 0; done < length;) {
                bool direct = done == 0 && length >= STORE_SMALL_BYTES &&
                              (offset | length) % ALIGNMENT_BYTES == 0;

                channel->writes = true;
                channel->data = channel->buffer + done;
                channel->offset = offset + done;
                channel->length = length - done;
                int64_t count = transfer_best(&store->disks[file.disk], channel, file.id, direct);
                if (count <= 0)
                        return count < 0 ? (int)count : -EIO;
                done += count;
        }
        return 0;
}
