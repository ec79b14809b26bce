#include "protocol.h"

#include <errno.h>
#include <sys/uio.h>

int protocol_send(int device_fd, uint64_t unique, int code, const void *body, size_t body_bytes)
{
        struct fuse_out_header header = {
                .len = sizeof(header) + body_bytes, .error = code, .unique = unique};
        const struct iovec parts[] = {{&header, sizeof(header)}, {(void *)body, body_bytes}};

        return writev(device_fd, parts, body_bytes > 0 ? 2 : 1) < 0 ? -errno : 0;
}

int protocol_repeat_interrupt(int device_fd, uint64_t unique)
{
        return protocol_send(device_fd, unique | PROTOCOL_INTERRUPT_BIT, -EAGAIN, NULL, 0);
}
