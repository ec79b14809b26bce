/* The parts of the kernel's FUSE protocol that are newer than the oldest headers we build with. */
#pragma once

#include <linux/fuse.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>

#define PROTOCOL_MINOR 40
/* Linux 4.20: from here on, an interrupt is numbered after its request. */
#define PROTOCOL_OLDEST_MINOR 28
#define PROTOCOL_EXPIRE_MINOR 38

#define PROTOCOL_HANDLE_KILLPRIV_V2 (UINT64_C(1) << 28)
#define PROTOCOL_INIT_EXTENDED (UINT64_C(1) << 30)
#define PROTOCOL_DIRECT_IO_ALLOW_MMAP (UINT64_C(1) << 36)
#define PROTOCOL_PASSTHROUGH (UINT64_C(1) << 37)

#define PROTOCOL_INTERRUPT_BIT UINT64_C(1)
#define PROTOCOL_OPEN_NO_FLUSH (1U << 5)
#define PROTOCOL_OPEN_PASSTHROUGH (1U << 7)
#define PROTOCOL_EXPIRE_ONLY 1U

struct protocol_init_request {
        struct fuse_in_header header;
        uint32_t major;
        uint32_t minor;
        uint32_t max_readahead;
        uint32_t flags;
        uint32_t flags2;
        uint32_t unused[11];
};

struct protocol_init_reply {
        uint32_t major;
        uint32_t minor;
        uint32_t max_readahead;
        uint32_t flags;
        uint16_t max_background;
        uint16_t congestion_threshold;
        uint32_t max_write;
        uint32_t time_granularity_ns;
        uint16_t max_pages;
        uint16_t map_alignment;
        uint32_t flags2;
        uint32_t max_stack_depth;
        uint32_t unused[6];
};

struct protocol_open_reply {
        uint64_t handle;
        uint32_t flags;
        int32_t backing_id;
};

struct protocol_backing {
        int32_t fd;
        uint32_t flags;
        uint64_t padding;
};

#define PROTOCOL_BACKING_OPEN _IOW(229, 1, struct protocol_backing)
#define PROTOCOL_BACKING_CLOSE _IOW(229, 2, uint32_t)

/* Followed by the name and a NUL. */
struct protocol_name_notice {
        uint64_t parent;
        uint32_t name_length;
        uint32_t flags;
};

/* Writes an answer, or with unique 0 a notification whose kind is in code. */
int protocol_send(int device_fd, uint64_t unique, int code, const void *body, size_t body_bytes);
/* Asks the kernel to send a request's INTERRUPT again, if it had one. Returns -ENOENT exactly if
 * the kernel no longer waits for that request. */
int protocol_repeat_interrupt(int device_fd, uint64_t unique);
