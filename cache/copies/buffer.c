/* Memory for file data. Large buffers are kept, since a new one costs a page fault every 4 KiB. */
#include "internal.h"

#define SMALL_BYTES (EXTENT_BYTES / 2)

void *buffer_take(struct copies *copies, size_t length)
{
        if (length <= SMALL_BYTES)
                return malloc(MAX(length, 1));
        if (copies->spare_count > 0)
                return copies->spare_buffers[--copies->spare_count];
        /* Unaligned, it would touch one page more than a FUSE source takes in a request. */
        return aligned_alloc((size_t)getpagesize(), EXTENT_BYTES);
}

void buffer_return(struct copies *copies, void *buffer, size_t length)
{
        if (buffer && length > SMALL_BYTES && copies->spare_count < SPARE_BUFFERS)
                copies->spare_buffers[copies->spare_count++] = buffer;
        else
                free(buffer);
}
