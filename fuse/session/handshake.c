#include "handshake.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "fuse/connection.h"

/* Fewer than the session has threads, so read-ahead on a hung source cannot take them all. */
#define MAX_BACKGROUND_REQUESTS 768
#define READ_AHEAD_KIB 1024

/* AUTO_INVAL_DATA would cost a GETATTR for each read, and drop pages of a version still in use.
 * Setuid bits are cleared by the source, which sees each write as the caller's. */
#define WANTED_FLAGS                                                                               \
        (FUSE_ASYNC_READ | FUSE_POSIX_LOCKS | FUSE_BIG_WRITES | FUSE_DONT_MASK |                   \
         FUSE_FLOCK_LOCKS | FUSE_DO_READDIRPLUS | FUSE_READDIRPLUS_AUTO | FUSE_ASYNC_DIO |         \
         FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES | PROTOCOL_INIT_EXTENDED |                          \
         PROTOCOL_DIRECT_IO_ALLOW_MMAP | PROTOCOL_PASSTHROUGH | FUSE_HANDLE_KILLPRIV |             \
         PROTOCOL_HANDLE_KILLPRIV_V2)

static int read_request(int device_fd, struct protocol_init_request *request)
{
        char buffer[FUSE_MIN_READ_BUFFER] = {0};

        if (TEMP_FAILURE_RETRY(read(device_fd, buffer, sizeof(buffer))) < 0)
                return -errno;
        memcpy(request, buffer, sizeof(*request));
        request->header.len = sizeof(*request);
        return request->header.opcode == FUSE_INIT ? 0 : -EPROTO;
}

static int send_reply(const struct handshake *handshake)
{
        const struct protocol_init_request *request = &handshake->request;
        const struct protocol_init_reply reply = {
                .major = request->major,
                .minor = request->minor,
                .max_readahead = request->max_readahead,
                .flags = request->flags,
                .flags2 = request->flags2,
                .max_background = MAX_BACKGROUND_REQUESTS,
                .congestion_threshold = MAX_BACKGROUND_REQUESTS,
                .max_write = HANDSHAKE_MAX_WRITE_BYTES,
                .time_granularity_ns = 1,
                .max_pages = HANDSHAKE_MAX_WRITE_BYTES / (size_t)getpagesize(),
                .max_stack_depth = handshake->agreed_flags & PROTOCOL_PASSTHROUGH ? 1 : 0,
        };

        return protocol_send(handshake->device_fd, request->header.unique, 0, &reply,
                             sizeof(reply));
}

static void agree(struct handshake *handshake, const struct connection_options *options)
{
        struct protocol_init_request *request = &handshake->request;

        handshake->read_only = options->read_only;
        handshake->offered_flags = request->flags;
        if (request->flags & PROTOCOL_INIT_EXTENDED)
                handshake->offered_flags |= (uint64_t)request->flags2 << 32;
        handshake->agreed_flags = handshake->offered_flags & WANTED_FLAGS;
        if (options->no_passthrough)
                handshake->agreed_flags &= ~PROTOCOL_PASSTHROUGH;
        if (options->always_lists_attributes)
                handshake->agreed_flags &= ~(uint64_t)FUSE_READDIRPLUS_AUTO;
        request->flags = (uint32_t)handshake->agreed_flags;
        request->flags2 = handshake->agreed_flags >> 32;
        request->minor = MIN(request->minor, PROTOCOL_MINOR);
}

int connection_handshake(int device_fd, const struct connection_options *options,
                         struct region *region, struct failure *failure)
{
        struct handshake *handshake = handshake_of(region);
        const struct protocol_init_request *request = &handshake->request;
        int result = read_request(device_fd, &handshake->request);

        if (result == 0) {
                if (request->major != FUSE_KERNEL_VERSION || request->minor < PROTOCOL_OLDEST_MINOR)
                        return failure_set(failure, -EPROTO,
                                           "this kernel speaks FUSE %u.%u, which is too old; use "
                                           "Linux 4.20 or later",
                                           request->major, request->minor);
                handshake->device_fd = device_fd;
                agree(handshake, options);
                result = send_reply(handshake);
        }
        if (result < 0)
                return failure_set(failure, result,
                                   "the FUSE handshake for %s failed: %s; see dmesg, and try again",
                                   options->mountpoint, error_text(result));
        return 0;
}

int connection_raise_read_ahead(dev_t device)
{
        AUTO_CLOSE int fd = -1;
        char path[80];

        snprintf(path, sizeof(path), "/sys/class/bdi/%u:%u/read_ahead_kb", major(device),
                 minor(device));
        fd = open(path, O_WRONLY | O_CLOEXEC);
        return fd < 0 || dprintf(fd, "%d\n", READ_AHEAD_KIB) < 0 ? -errno : 0;
}

bool connection_is_open(int device_fd)
{
        /* Never wait here: the kernel would wake the waiter for every request. */
        struct pollfd device = {.fd = device_fd};

        return poll(&device, 1, 0) <= 0;
}
