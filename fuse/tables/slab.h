/* An array of equal records in a part of the region. The caller locks. */
#pragma once

#include "fuse/region.h"
#include "records.h"

/* Lies in the place of record 0. */
struct slab_header {
        uint32_t end; /* No record from here on was ever used. */
        uint32_t words[3];
};

struct slab {
        struct slab_header *header;
        size_t record_bytes;
        uint32_t capacity;
        uint32_t first_free;
};

void slab_open(struct slab *slab, struct region *region, enum region_part part,
               size_t record_bytes);
/* A zeroed record that is not live yet, or NULL if the slab is full. */
void *slab_take(struct slab *slab);
void slab_give(struct slab *slab, void *record);
/* The first live record after *index, or NULL. Moves *index to it. */
void *slab_step(const struct slab *slab, uint32_t *index);
/* NULL unless the index is that of a live record. */
void *slab_find(const struct slab *slab, uint64_t index);

static inline void *slab_at(const struct slab *slab, uint32_t index)
{
        return index ? (char *)slab->header + index * slab->record_bytes : NULL;
}

static inline uint32_t slab_index(const struct slab *slab, const void *record)
{
        return (uint32_t)((size_t)((const char *)record - (char *)slab->header) /
                          slab->record_bytes);
}

static inline void record_publish(struct record *record)
{
        atomic_store(&record->live, 1);
}
