/* An intrusive hash table that grows by itself. The caller locks, and compares keys. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table_entry {
        struct table_entry *next;
        uint64_t hash;
};

/* All zeros is an empty table. */
struct table {
        struct table_entry **buckets;
        struct table_entry *only_bucket; /* Serves until buckets can be allocated. */
        size_t bucket_count;
        size_t count;
};

/* Cannot fail: without memory the chains get longer. */
void table_insert(struct table *table, struct table_entry *entry, uint64_t hash);
void table_remove(struct table *table, struct table_entry *entry);
/* The entries with this hash, one by one. */
struct table_entry *table_find(const struct table *table, uint64_t hash);
struct table_entry *table_find_next(const struct table_entry *entry);
/* Every entry, starting from NULL. Step before removing the current one. */
struct table_entry *table_step(const struct table *table, const struct table_entry *entry);
/* Frees the buckets, not the entries. */
void table_clear(struct table *table);

/* One to one, so equal hashes mean equal numbers. */
uint64_t hash_number(uint64_t number);
uint64_t hash_bytes(const void *bytes, size_t length, uint64_t seed);
