/* The last two reads of extents that found no room, in a table of bounded size. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "eviction_internal.h"

#define WAYS 16
#define LEAST_ENTRIES (UINT64_C(1) << 14)
#define AMPLE_ENTRIES (UINT64_C(1) << 20)
#define MOST_ENTRIES (UINT64_C(1) << 28)
#define TIME_MASK ((UINT64_C(1) << 36) - 1) /* Two years. */
#define MARK_BITS 27
#define WITNESS_MASK ((1U << 20) - 1)
#define BLOCK_BYTES 4096
#define MAX_PASS_BLOCKS 511 /* Twice an extent, less one. */

/* A read ends when its first byte, the witness, is read again. In case that byte was of no lasting
 * interest, it also ends after twice an extent's worth of others. */
struct history_entry {
        uint64_t last_ms : 36;
        uint64_t mark : MARK_BITS; /* Part of the key's hash; 0 in a free entry. */
        uint64_t has_earlier : 1;
        uint64_t earlier_ms : 35;
        uint64_t witness : 20;
        uint64_t blocks : 9;
};

/* The latest time, up to now, that ends in these bits. */
static uint64_t widen(uint64_t short_ms, uint64_t mask, uint64_t now_ms)
{
        uint64_t age_ms = (now_ms - short_ms) & mask;

        return age_ms < now_ms ? now_ms - age_ms : 0;
}

static uint64_t mark_of(uint64_t key)
{
        return MAX(hash_number(key) >> (64 - MARK_BITS), 1);
}

/* The key's entry, or else the one to give up for it. */
static struct history_entry *find(const struct history *history, uint64_t key, uint64_t now_ms)
{
        struct history_entry *bucket =
                &history->entries[hash_number(key) % history->bucket_count * WAYS];
        struct history_entry *stalest = bucket;
        uint64_t stalest_ms = UINT64_MAX;
        uint64_t mark = mark_of(key);

        for (struct history_entry *entry = bucket; entry < bucket + WAYS; entry++) {
                if (entry->mark == mark)
                        return entry;

                uint64_t last_ms = entry->mark ? widen(entry->last_ms, TIME_MASK, now_ms) : 0;

                if (last_ms < stalest_ms) {
                        stalest = entry;
                        stalest_ms = last_ms;
                }
        }
        return stalest;
}

static void replace(struct history *history, size_t bucket_count)
{
        struct history_entry *entries = calloc(bucket_count * WAYS, sizeof(*entries));

        if (!entries)
                return;
        free(history->entries);
        *history = (struct history){entries, bucket_count};
}

/* Begins anew once the cache holds twice as many extents as the table was made for. */
static void fit(struct history *history, uint64_t item_count)
{
        uint64_t wanted = MAX(MIN(MAX(4 * item_count, LEAST_ENTRIES), AMPLE_ENTRIES), item_count);
        size_t bucket_count = howmany(MIN(wanted, MOST_ENTRIES), WAYS);

        if (bucket_count >= 2 * history->bucket_count)
                replace(history, bucket_count);
}

static uint64_t earlier_ms(const struct history_entry *entry, uint64_t now_ms)
{
        return entry->has_earlier ? widen(entry->earlier_ms, TIME_MASK >> 1, now_ms) : 0;
}

uint64_t eviction_note_miss(struct eviction_group *group, const struct eviction_miss *miss,
                            uint64_t now_ms)
{
        struct history *history = &group->eviction->history;

        eviction_note_activity(group, now_ms);
        fit(history, group->eviction->item_count);
        if (!history->entries)
                return 0;

        struct history_entry *entry = find(history, miss->key, now_ms);
        bool is_known = entry->mark == mark_of(miss->key);
        uint32_t blocks = (miss->start + miss->length) / BLOCK_BYTES - miss->start / BLOCK_BYTES;
        uint32_t witness = entry->witness;
        bool repeats = witness >= miss->start && witness - miss->start < miss->length;

        if (is_known && !repeats && entry->blocks + blocks <= MAX_PASS_BLOCKS) {
                entry->blocks += blocks;
                return 0;
        }

        uint64_t since_ms = is_known ? earlier_ms(entry, now_ms) : 0;

        if (trend_note_miss(group->eviction,
                            is_known ? widen(entry->last_ms, TIME_MASK, now_ms) : 0, now_ms))
                since_ms = now_ms;
        *entry = (struct history_entry){
                .last_ms = now_ms & TIME_MASK,
                .mark = mark_of(miss->key),
                .has_earlier = is_known,
                .earlier_ms = entry->last_ms & TIME_MASK >> 1,
                .witness = is_known && repeats ? witness : miss->start & WITNESS_MASK,
                .blocks = blocks,
        };
        return since_ms;
}

uint64_t eviction_foresee_miss(struct eviction *eviction, uint64_t key, uint64_t now_ms)
{
        if (!eviction->history.entries)
                return 0;

        const struct history_entry *entry = find(&eviction->history, key, now_ms);

        return entry->mark == mark_of(key) ? earlier_ms(entry, now_ms) : 0;
}

struct exported_entry {
        uint32_t bucket_count;
        uint32_t position;
        struct history_entry entry;
};

size_t eviction_export_history(const struct eviction *eviction, size_t *position, void *part,
                               size_t capacity)
{
        const struct history *history = &eviction->history;
        size_t length = 0;

        for (; *position < history->bucket_count * WAYS &&
               length + sizeof(struct exported_entry) <= capacity;
             ++*position) {
                struct exported_entry exported = {(uint32_t)history->bucket_count,
                                                  (uint32_t)*position, history->entries[*position]};

                if (!exported.entry.mark)
                        continue;
                memcpy((char *)part + length, &exported, sizeof(exported));
                length += sizeof(exported);
        }
        return length;
}

void eviction_import_history(struct eviction *eviction, const void *part, size_t length)
{
        struct history *history = &eviction->history;
        struct exported_entry exported;

        for (size_t at = 0; at + sizeof(exported) <= length; at += sizeof(exported)) {
                memcpy(&exported, (const char *)part + at, sizeof(exported));
                if (exported.bucket_count > MOST_ENTRIES / WAYS ||
                    exported.position / WAYS >= exported.bucket_count)
                        continue;
                if (!history->entries)
                        replace(history, exported.bucket_count);
                if (history->entries && history->bucket_count == exported.bucket_count)
                        history->entries[exported.position] = exported.entry;
        }
}
