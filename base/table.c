/* T1: bucket_count is a power of two, or 0 while only_bucket holds every entry.
 * T2: only an insertion moves entries, so a walk survives removals. */
#include "base/table.h"

#include <stdlib.h>
#include <xxhash.h>

#define FIRST_BUCKET_COUNT 16

static size_t index_of(const struct table *table, uint64_t hash)
{
        return hash & (table->bucket_count - 1);
}

static struct table_entry **bucket_of(struct table *table, uint64_t hash)
{
        return table->buckets ? &table->buckets[index_of(table, hash)] : &table->only_bucket;
}

static void link_entry(struct table *table, struct table_entry *entry)
{
        struct table_entry **bucket = bucket_of(table, entry->hash);

        entry->next = *bucket;
        *bucket = entry;
}

static void grow(struct table *table)
{
        struct table grown = {
                .bucket_count = table->buckets ? 2 * table->bucket_count : FIRST_BUCKET_COUNT,
                .count = table->count,
        };
        struct table_entry *next;

        grown.buckets = calloc(grown.bucket_count, sizeof(struct table_entry *));
        if (!grown.buckets)
                return;
        for (struct table_entry *entry = table_step(table, NULL); entry; entry = next) {
                next = table_step(table, entry);
                link_entry(&grown, entry);
        }
        free(table->buckets);
        *table = grown;
}

void table_insert(struct table *table, struct table_entry *entry, uint64_t hash)
{
        if (table->count > table->bucket_count)
                grow(table);
        entry->hash = hash;
        link_entry(table, entry);
        table->count++;
}

void table_remove(struct table *table, struct table_entry *entry)
{
        for (struct table_entry **link = bucket_of(table, entry->hash); *link;
             link = &(*link)->next) {
                if (*link == entry) {
                        *link = entry->next;
                        table->count--;
                        return;
                }
        }
}

static struct table_entry *first_with_hash(struct table_entry *entry, uint64_t hash)
{
        while (entry && entry->hash != hash)
                entry = entry->next;
        return entry;
}

struct table_entry *table_find(const struct table *table, uint64_t hash)
{
        return first_with_hash(
                table->buckets ? table->buckets[index_of(table, hash)] : table->only_bucket, hash);
}

struct table_entry *table_find_next(const struct table_entry *entry)
{
        return first_with_hash(entry->next, entry->hash);
}

struct table_entry *table_step(const struct table *table, const struct table_entry *entry)
{
        if (entry && entry->next)
                return entry->next;
        if (!table->buckets)
                return entry ? NULL : table->only_bucket;
        for (size_t i = entry ? index_of(table, entry->hash) + 1 : 0; i < table->bucket_count; i++)
                if (table->buckets[i])
                        return table->buckets[i];
        return NULL;
}

void table_clear(struct table *table)
{
        free(table->buckets);
        *table = (struct table){0};
}

/* Folding the high half down and multiplying by an odd number can each be undone. */
uint64_t hash_number(uint64_t number)
{
        const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);

        number = (number ^ (number >> 32)) * golden_ratio;
        number = (number ^ (number >> 32)) * golden_ratio;
        return number ^ (number >> 32);
}

uint64_t hash_bytes(const void *bytes, size_t length, uint64_t seed)
{
        return XXH3_64bits_withSeed(bytes, length, seed);
}
