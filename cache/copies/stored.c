/* Checked reads from the disk (E3). */
#include "internal.h"

/* The whole blocks around a piece, as they were when the mutex was last held. */
struct blocks {
        struct store_file file;
        uint16_t generation;
        uint64_t offset;
        size_t length;
        uint32_t sums[EXTENT_BLOCKS];
};

static bool still_stored(const struct piece *piece, const struct blocks *blocks)
{
        return extent_is_stored(piece->copy, piece->index) && piece->copy->id == blocks->file.id &&
               piece->copy->extents[piece->index].generation == blocks->generation;
}

/* Waits. */
static struct sums *load_sums(const struct piece *piece, const struct blocks *blocks)
{
        struct copies *copies = copies_of(piece->copy);
        int error = -ENOMEM;

        copies_unlock(copies);
        AUTO_FREE struct sums *loaded = sums_create(extent_length(piece->copy, piece->index));
        if (loaded)
                error = extents_load_sums(copies->catalog, blocks->file.disk, blocks->file.id,
                                          piece->index, loaded->values,
                                          loaded->count * sizeof(uint32_t));
        copies_lock(copies);
        if (!still_stored(piece, blocks))
                return NULL;

        struct sums *sums = sums_find(copies, blocks->file.id, piece->index);

        if (sums)
                return sums;
        if (error == -ENOENT) /* The catalog was lost, which it has reported. */
                copy_doom(piece->copy);
        if (error)
                return NULL;
        sums = take_pointer(&loaded);
        sums->id = blocks->file.id;
        sums->index = piece->index;
        sums_insert(copies, sums);
        return sums;
}

/* On an error, *symptom is set if the file is to blame. */
static int read_blocks(struct store *store, const struct blocks *blocks, const char **data,
                       const char **symptom)
{
        const void *bytes;
        ssize_t count = store_read(store, blocks->file, blocks->offset, blocks->length, &bytes);

        if (count < 0) {
                if (count == -ENOENT || count == -EIO || count == -EBADMSG || count == -EUCLEAN)
                        *symptom = error_text((int)count);
                return (int)count;
        }
        if ((size_t)count < blocks->length) {
                *symptom = "its file is too short";
                return -EBADMSG;
        }
        *data = bytes;
        for (size_t at = 0; at < blocks->length; at += BLOCK_BYTES) {
                if (sums_of_block(*data + at, MIN(BLOCK_BYTES, blocks->length - at),
                                  blocks->offset + at) != blocks->sums[at / BLOCK_BYTES]) {
                        *symptom = "a checksum does not match";
                        return -EBADMSG;
                }
        }
        return 0;
}

int stored_read(const struct piece *piece, size_t *fresh_bytes)
{
        struct copy *copy = piece->copy;
        struct copies *copies = copies_of(copy);
        size_t start = piece->start - piece->start % BLOCK_BYTES;
        size_t end = roundup(piece->start + piece->length, BLOCK_BYTES);
        const char *symptom = NULL;
        const char *data = NULL;
        struct blocks blocks;

        if (shelf_has_failed(copy_shelf(copy)))
                return -EIO;
        blocks.file = copy_file(copy);
        blocks.generation = copy->extents[piece->index].generation;
        blocks.offset = piece->index * EXTENT_BYTES + start;
        blocks.length = MIN(end, extent_length(copy, piece->index)) - start;

        struct sums *sums = sums_find(copies, copy->id, piece->index);

        if (!sums)
                sums = load_sums(piece, &blocks);
        if (!sums)
                return -ENOENT;
        memcpy(blocks.sums, sums->values + start / BLOCK_BYTES,
               (end - start) / BLOCK_BYTES * sizeof(uint32_t));
        if (fresh_bytes)
                *fresh_bytes = sums_take_fresh(sums, piece);

        copies_unlock(copies);
        int error = read_blocks(copies->store, &blocks, &data, &symptom);
        if (!error && piece->deliver)
                piece->deliver(piece->context, data + (piece->start - start), piece->length);
        copies_lock(copies);
        if (symptom && still_stored(piece, &blocks) &&
            copy_report_damage(copy, blocks.file.id, symptom))
                return -EBADMSG;
        return error == -EBADMSG ? -ENOENT : error;
}
