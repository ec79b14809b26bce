/* A hash index over records, chained through their "next" fields. It costs four bytes a record,
 * where base/table.h would cost twenty-four and put pointers into the region. */
#pragma once

#include <stddef.h>

#include "records.h"

struct tables;

struct index {
        struct tables *tables;
        struct record *(*record)(struct tables *tables, uint32_t index);
        uint64_t (*hash)(const struct record *record);
        uint32_t *buckets;
        size_t bucket_count;
        size_t count;
};

/* Set the first three fields before. */
int index_init(struct index *index, size_t expected_count);
void index_clear(struct index *index);
void index_insert(struct index *index, uint32_t member);
void index_remove(struct index *index, uint32_t member);

/* The head of the chain that would hold this hash. */
static inline uint32_t index_first(const struct index *index, uint64_t hash)
{
        return index->buckets[hash & (index->bucket_count - 1)];
}
