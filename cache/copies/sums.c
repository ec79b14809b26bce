/* The checksums that are in memory: all that are not yet recorded, and the most recently used. */
#include "internal.h"

#include <xxhash.h>
/* Where the library has it, this picks the widest vectors that the processor offers. */
#ifdef HAVE_XXHASH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#define IDLE_LIMIT_BYTES (24 * MIB)
/* Millions of small files would fill the limit in vain, when memory is scarcest. */
#define LEAST_COST_BYTES 384

static size_t size_of(size_t count)
{
        return sizeof(struct sums) + count * sizeof(uint32_t);
}

static size_t cost_of(const struct sums *sums)
{
        return MAX(size_of(sums->count), LEAST_COST_BYTES);
}

static uint64_t hash_of(uint64_t id, uint32_t index)
{
        return hash_number(hash_number(id) + index);
}

struct sums *sums_create(size_t extent_bytes)
{
        size_t count = howmany(extent_bytes, BLOCK_BYTES);
        struct sums *sums = calloc(1, size_of(count));

        if (sums)
                sums->count = (uint16_t)count;
        return sums;
}

void sums_compute(struct sums *sums, const char *data, size_t length)
{
        for (size_t at = 0; at < length; at += BLOCK_BYTES)
                sums->values[at / BLOCK_BYTES] = sums_of_block(
                        data + at, MIN(BLOCK_BYTES, length - at), sums->index * EXTENT_BYTES + at);
}

uint32_t sums_of_block(const void *data, size_t length, uint64_t offset)
{
        return (uint32_t)(XXH3_64bits(data, length) ^ hash_number(offset));
}

struct sums *sums_find(struct copies *copies, uint64_t id, uint32_t index)
{
        for (struct table_entry *entry = table_find(&copies->sums, hash_of(id, index)); entry;
             entry = table_find_next(entry)) {
                struct sums *sums = CONTAINER_OF(entry, struct sums, entry);

                if (sums->id != id || sums->index != index)
                        continue;
                if (!sums->copy) {
                        TAILQ_REMOVE(&copies->idle_sums, sums, link);
                        TAILQ_INSERT_TAIL(&copies->idle_sums, sums, link);
                }
                return sums;
        }
        return NULL;
}

static void forget(struct copies *copies, struct sums *sums)
{
        TAILQ_REMOVE(&copies->idle_sums, sums, link);
        copies->idle_sums_bytes -= cost_of(sums);
        table_remove(&copies->sums, &sums->entry);
        free(sums);
}

void sums_drop(struct copies *copies, uint64_t id, uint32_t index)
{
        struct sums *sums = sums_find(copies, id, index);

        if (sums && !sums->copy)
                forget(copies, sums);
}

void sums_trim(struct copies *copies, size_t limit_bytes)
{
        struct sums *next;

        for (struct sums *sums = TAILQ_FIRST(&copies->idle_sums);
             sums && copies->idle_sums_bytes > limit_bytes; sums = next) {
                next = TAILQ_NEXT(sums, link);
                forget(copies, sums);
        }
}

static void make_idle(struct copies *copies, struct sums *sums)
{
        sums_trim(copies, IDLE_LIMIT_BYTES);
        TAILQ_INSERT_TAIL(&copies->idle_sums, sums, link);
        copies->idle_sums_bytes += cost_of(sums);
}

void sums_insert(struct copies *copies, struct sums *sums)
{
        struct sums *earlier = sums_find(copies, sums->id, sums->index);

        /* A pinned one may stay: the same extent of the same version has the same values. */
        if (earlier && !earlier->copy)
                forget(copies, earlier);
        table_insert(&copies->sums, &sums->entry, hash_of(sums->id, sums->index));
        if (!sums->copy)
                make_idle(copies, sums);
}

void sums_unpin(struct copies *copies, struct sums *sums)
{
        bool has_left = sums->copy->id != sums->id || !extent_is_stored(sums->copy, sums->index);

        copy_release(take_pointer(&sums->copy));
        make_idle(copies, sums);
        if (has_left)
                forget(copies, sums);
}

size_t sums_take_fresh(struct sums *sums, const struct piece *piece)
{
        size_t extent_bytes = extent_length(piece->copy, piece->index);
        size_t end = piece->start + piece->length;
        size_t bytes = 0;

        for (size_t block = piece->start / BLOCK_BYTES; block * BLOCK_BYTES < end; block++) {
                size_t block_end = MIN((block + 1) * BLOCK_BYTES, extent_bytes);
                uint64_t bit = UINT64_C(1) << block % 64;

                if (!(sums->fresh[block / 64] & bit))
                        continue;
                bytes += MIN(end, block_end) - MAX(piece->start, block * BLOCK_BYTES);
                if (end >= block_end)
                        sums->fresh[block / 64] &= ~bit;
        }
        return bytes;
}
