/* Answers a read: from the disk, from a fill, or straight from the source. */
#include "cache/usage.h"
#include "internal.h"

/* How long a reader gives a slow disk to catch up, before it passes the cache by. */
#define CONGESTION_WAIT_NS (2 * SECOND_NS)
/* Enough to find damage, to see another reader's fetch fail, and to fetch. */
#define ATTEMPTS 3

/* Gathers the pieces of a read that spans extents. */
struct gathering {
        char *data;
        size_t length;
};

/* Counts a piece before it is delivered, so that whoever has the answer sees it counted. */
struct delivery {
        struct counters *counters;
        size_t fresh_bytes;
        const struct piece *piece;
        const struct copy_read *read;
};

static void gather(void *context, const void *data, size_t length)
{
        struct gathering *gathering = context;

        memcpy(gathering->data + gathering->length, data, length);
        gathering->length += length;
}

static void count_bytes(struct counters *counters, const struct copy_read *read,
                        enum counter counter, uint64_t bytes)
{
        if (read->usage)
                usage_add(read->usage, read->account, counter, bytes);
        counter_add(counters, counter, bytes);
}

static void count_and_deliver(void *context, const void *data, size_t length)
{
        const struct delivery *delivery = context;

        if (delivery->fresh_bytes > 0)
                count_bytes(delivery->counters, delivery->read, COUNTER_MISS_BYTES,
                            delivery->fresh_bytes);
        if (length > delivery->fresh_bytes)
                count_bytes(delivery->counters, delivery->read, COUNTER_HIT_BYTES,
                            length - delivery->fresh_bytes);
        delivery->piece->deliver(delivery->piece->context, data, length);
}

/* Waits. */
static int read_through(struct copies *copies, const struct copy_read *read)
{
        if (!read->file)
                return -ENODATA;

        void *buffer = buffer_take(copies, read->length);

        if (!buffer)
                return -ENOMEM;
        copies_unlock(copies);
        ssize_t count = source_file_read(read->file, buffer, read->length, read->offset);
        if (count >= 0) {
                count_bytes(copies->counters, read, COUNTER_MISS_BYTES, (uint64_t)count);
                read->deliver(read->context, buffer, (size_t)count);
        }
        copies_lock(copies);
        buffer_return(copies, buffer, read->length);
        return count < 0 ? (int)count : 0;
}

/* Waits. */
static int read_stored(const struct piece *piece, const struct copy_read *read)
{
        struct copy *copy = piece->copy;
        struct delivery delivery = {copies_of(copy)->counters, 0, piece, read};
        struct piece counted = *piece;

        order_read(copy, piece->index);
        counted.deliver = count_and_deliver;
        counted.context = &delivery;
        return stored_read(&counted, &delivery.fresh_bytes);
}

/* Waits, and drops a reference. */
static int read_fill(const struct piece *piece, struct fill *fill, const struct copy_read *read)
{
        struct copies *copies = copies_of(piece->copy);
        struct delivery delivery = {copies->counters, piece->length, piece, read};
        bool is_unchecked = fill_read_unchecked(fill, read->file);

        if (!is_unchecked)
                fill_await(fill, read->file, FILL_WRITING);
        bool readable = is_unchecked || fill->readable;
        if (readable) {
                struct sums *sums =
                        fill->sums ? fill->sums : sums_find(copies, piece->copy->id, piece->index);

                if (sums)
                        delivery.fresh_bytes = sums_take_fresh(sums, piece);
                copies_unlock(copies);
                count_and_deliver(&delivery, fill->data + piece->start, piece->length);
                copies_lock(copies);
        }
        if (is_unchecked)
                fill_check(fill, read->file);
        fill_release(fill);
        return readable ? 0 : -EIO;
}

/* Returns false if memory will not come free soon. */
static bool wait_for_writes(struct copies *copies, int64_t *deadline_ns)
{
        if (copies->congested || copies->writing_count == 0)
                return false;
        if (!*deadline_ns)
                *deadline_ns = clock_monotonic_ns() + CONGESTION_WAIT_NS;
        if (!copies_wait(copies, *deadline_ns))
                copies->congested = true;
        return clock_monotonic_ns() < *deadline_ns;
}

/* Waits. Returns false if the piece is to be read through. */
static bool read_cached(const struct piece *piece, const struct copy_read *read)
{
        struct copy *copy = piece->copy;
        int64_t deadline_ns = 0;
        uint64_t since_ms = 0;
        bool noted = false;

        for (unsigned failures = 0; failures < ATTEMPTS && !copy->retired;) {
                if (extent_is_stored(copy, piece->index)) {
                        if (read_stored(piece, read) == 0)
                                return true;
                        failures++;
                        continue;
                }

                struct fill *fill = fill_find(copy, piece->index);

                /* Without a file, only wait for what is sure to come. */
                if (!read->file && !(fill && fill->readable))
                        return false;
                if (fill) {
                        fill->references++;
                        if (read_fill(piece, fill, read) == 0)
                                return true;
                        failures++;
                        continue;
                }

                if (!noted)
                        since_ms = room_note_miss(piece);
                noted = true;

                int error = fill_begin(copy, piece->index, FILL_FOR_READER, since_ms, &fill);

                /* If the fetch fails, the part that was asked for may still be readable. */
                if (!error)
                        return read_fill(piece, fill, read) == 0;
                if (error != -EAGAIN || !wait_for_writes(copies_of(copy), &deadline_ns))
                        return false;
        }
        return false;
}

/* Waits. What the copy has of the read lies within one extent. */
static int read_piece(struct copies *copies, const struct copy_read *read)
{
        struct piece piece = {
                .copy = read->copy,
                .index = (uint32_t)(read->offset / EXTENT_BYTES),
                .start = read->offset % EXTENT_BYTES,
                .length = MIN(read->length, read->copy->version.size_bytes - read->offset),
                .deliver = read->deliver,
                .context = read->context,
        };

        return read_cached(&piece, read) ? 0 : read_through(copies, read);
}

/* Waits. Returns -ERESTART if the file turned out to have changed: its size may be another, and the
 * two halves may be of two versions. */
static int read_across(struct copies *copies, const struct copy_read *read, size_t length)
{
        struct gathering gathering = {buffer_take(copies, EXTENT_BYTES), 0};
        struct copy_read half = *read;

        if (!gathering.data)
                return -ENOMEM;
        half.deliver = gather;
        half.context = &gathering;
        half.length = EXTENT_BYTES - read->offset % EXTENT_BYTES;
        /* Asking for the file halfway would count the first half twice. */
        uint32_t second = (uint32_t)(read->offset / EXTENT_BYTES) + 1;
        bool has_second =
                extent_is_stored(read->copy, second) || read->copy->extents[second].fetched;
        int error = read->file || has_second ? read_piece(copies, &half) : -ENODATA;
        if (!error && gathering.length == half.length) {
                half.offset += half.length;
                half.length = length - half.length;
                error = read_piece(copies, &half);
        }
        if (!error && read->copy->retired)
                error = -ERESTART;
        if (!error) {
                copies_unlock(copies);
                read->deliver(read->context, gathering.data, gathering.length);
                copies_lock(copies);
        }
        buffer_return(copies, gathering.data, EXTENT_BYTES);
        return error;
}

int copies_read(struct copies *copies, const struct copy_read *read)
{
        struct copy *copy = read->copy;

        if (read->length > EXTENT_BYTES)
                return -EINVAL;
        AUTO_LOCK(&copies->mutex);
        if (!copy || copy->retired)
                return read_through(copies, read);
        if (read->offset >= copy->version.size_bytes || read->length == 0) {
                copies_unlock(copies);
                read->deliver(read->context, "", 0);
                copies_lock(copies);
                return 0;
        }

        size_t length = MIN(read->length, copy->version.size_bytes - read->offset);

        ahead_advance(read, length);
        if (read->offset % EXTENT_BYTES + length <= EXTENT_BYTES)
                return read_piece(copies, read);

        int error = read_across(copies, read, length);

        return error == -ERESTART ? read_through(copies, read) : error;
}
