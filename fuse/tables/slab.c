#include "slab.h"

#include <string.h>

#include "base/macros.h"

#define MAX_RECORDS (UINT32_MAX / LINK_CLASSES)

void slab_open(struct slab *slab, struct region *region, enum region_part part, size_t record_bytes)
{
        size_t size_bytes = 0;

        slab->header = region_part(region, part, &size_bytes);
        slab->record_bytes = record_bytes;
        slab->capacity = (uint32_t)MIN(size_bytes / record_bytes, MAX_RECORDS);
        slab->first_free = 0;
        slab->header->end = MAX(slab->header->end, 1);
        for (uint32_t index = slab->header->end - 1; index > 0; index--) {
                struct record *record = slab_at(slab, index);

                if (!record->live)
                        slab_give(slab, record);
        }
}

void *slab_take(struct slab *slab)
{
        struct record *record = slab_at(slab, slab->first_free);

        if (record)
                slab->first_free = record->next;
        else if (slab->header->end < slab->capacity)
                record = slab_at(slab, slab->header->end++);
        if (record)
                memset(record, 0, slab->record_bytes);
        return record;
}

void slab_give(struct slab *slab, void *record)
{
        struct record *head = record;

        atomic_store(&head->live, 0);
        head->next = slab->first_free;
        slab->first_free = slab_index(slab, record);
}

void *slab_step(const struct slab *slab, uint32_t *index)
{
        while (*index + 1 < slab->header->end) {
                struct record *record = slab_at(slab, ++*index);

                if (record->live)
                        return record;
        }
        return NULL;
}

void *slab_find(const struct slab *slab, uint64_t index)
{
        struct record *record = index < slab->header->end ? slab_at(slab, (uint32_t)index) : NULL;

        return record && record->live ? record : NULL;
}
