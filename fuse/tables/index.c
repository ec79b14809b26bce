#include "index.h"

#include <errno.h>
#include <stdlib.h>

#define MIN_BUCKETS 1024

int index_init(struct index *index, size_t expected_count)
{
        index->bucket_count = MIN_BUCKETS;
        while (index->bucket_count < expected_count)
                index->bucket_count *= 2;
        index->buckets = calloc(index->bucket_count, sizeof(*index->buckets));
        return index->buckets ? 0 : -ENOMEM;
}

void index_clear(struct index *index)
{
        free(index->buckets);
        index->buckets = NULL;
}

static uint32_t *bucket_of(struct index *index, const struct record *record)
{
        return &index->buckets[index->hash(record) & (index->bucket_count - 1)];
}

static void chain(struct index *index, uint32_t member)
{
        struct record *record = index->record(index->tables, member);
        uint32_t *bucket = bucket_of(index, record);

        record->next = *bucket;
        *bucket = member;
}

/* Without memory the chains just get longer. */
static void grow(struct index *index)
{
        uint32_t *old = index->buckets;
        size_t old_count = index->bucket_count;
        uint32_t *buckets = calloc(old_count * 2, sizeof(*buckets));

        if (!buckets)
                return;
        index->buckets = buckets;
        index->bucket_count = old_count * 2;
        for (size_t i = 0; i < old_count; i++) {
                for (uint32_t member = old[i], next = 0; member; member = next) {
                        next = index->record(index->tables, member)->next;
                        chain(index, member);
                }
        }
        free(old);
}

void index_insert(struct index *index, uint32_t member)
{
        if (++index->count > index->bucket_count + index->bucket_count / 2)
                grow(index);
        chain(index, member);
}

void index_remove(struct index *index, uint32_t member)
{
        struct record *record = index->record(index->tables, member);
        uint32_t *place = bucket_of(index, record);

        while (*place != member)
                place = &index->record(index->tables, *place)->next;
        *place = record->next;
        index->count--;
}
