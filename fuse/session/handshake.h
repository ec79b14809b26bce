/* What the keeper and the kernel agreed on. It lies at the start of the region's session part. */
#pragma once

#include "fuse/region.h"
#include "protocol.h"

#define HANDSHAKE_ROOM_BYTES MIB
#define HANDSHAKE_MAX_WRITE_BYTES MIB

struct handshake {
        int32_t device_fd;
        uint32_t read_only;
        uint64_t offered_flags;
        uint64_t agreed_flags;
        /* As libfuse should see it: with only the agreed flags, and the agreed version. */
        struct protocol_init_request request;
};

static inline struct handshake *handshake_of(struct region *region)
{
        return region_part(region, REGION_SESSION, NULL);
}
