/* Stands for one file's record in the metadata, at a small part of its size. Whoever knows the
 * file's path and version keeps it: see metadata_open(). All zeros is none. It means something only
 * to the worker that issued it, and only cache/metadata looks inside. */
#pragma once

#include <stdint.h>

struct voucher {
        int64_t atime_ns;
        uint32_t recorded_seconds;
        uint32_t ticket; /* its low half */
        uint32_t digest; /* of the path, the version, the ticket, and what else would end it */
        uint32_t form;   /* the number of its shape, and above that st_blocks */
};
