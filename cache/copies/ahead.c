/* Read-ahead. It follows bytes that were really read, not requests, so that scattered reads which
 * the kernel has enlarged start none. */
#include "internal.h"

#define MAX_WINDOW_EXTENTS 16
/* The kernel's asynchronous reads overtake each other by up to this much. */
#define DISORDER_BYTES (2 * MIB)
/* What makes a run: more than the kernel reads around one fault, or less from the file's start. */
#define RUN_BYTES (2 * MIB + 1)
#define OPENING_RUN_BYTES (256 * KIB)
/* Who has read this share of a file, in any order, is loading all of it. */
#define LOADING_SHARE 16
#define LOADING_LEAST_BYTES (4 * MIB)

/* A read_stream's words. */
enum {
        WORD_FRONTIER,    /* The furthest byte of the current run. */
        WORD_RUN_BYTES,   /* Read in that run. */
        WORD_TOTAL_BYTES, /* Read in all. */
        WORD_NEXT_INDEX,  /* The first extent that the run has not asked for. */
};

static void follow(_Atomic uint64_t *words, uint64_t offset, size_t length)
{
        uint64_t frontier = words[WORD_FRONTIER];

        if (offset + DISORDER_BYTES < frontier || offset > frontier + DISORDER_BYTES) {
                frontier = 0;
                words[WORD_RUN_BYTES] = 0;
                words[WORD_NEXT_INDEX] = 0;
        }
        words[WORD_FRONTIER] = MAX(frontier, offset + length);
        words[WORD_RUN_BYTES] += length;
        words[WORD_TOTAL_BYTES] += length;
}

static uint64_t window_extents(const struct copy *copy, _Atomic uint64_t *words)
{
        uint64_t size_bytes = copy->version.size_bytes;
        uint64_t run_bytes = words[WORD_RUN_BYTES];
        bool from_start = run_bytes >= words[WORD_FRONTIER];
        bool running = run_bytes >= (from_start ? OPENING_RUN_BYTES : RUN_BYTES);
        bool loading =
                words[WORD_TOTAL_BYTES] >= MAX(size_bytes / LOADING_SHARE, LOADING_LEAST_BYTES);
        struct disk_usage usage;

        if (!running && !loading)
                return 0;
        store_disk_usage(copies_of(copy)->store, copy->disk, &usage);

        /* In a small cache, a wide window would evict itself before it is read. */
        uint64_t widest = MIN(MAX_WINDOW_EXTENTS, usage.limit_bytes / 4 / EXTENT_BYTES);

        if (loading && size_bytes - copy_stored_bytes(copy) <= usage.room_bytes)
                return widest;
        return running ? MIN(howmany(2 * run_bytes, EXTENT_BYTES), widest) : 0;
}

void ahead_advance(const struct copy_read *read, size_t length)
{
        struct copy *copy = read->copy;

        if (!read->stream || copy_is_whole(copy))
                return;

        _Atomic uint64_t *words = read->stream->words;
        uint64_t next = read->offset / EXTENT_BYTES + 1;

        follow(words, read->offset, length);
        if (!read->file || next >= copy_extent_count(copy))
                return;

        uint64_t wanted = next + window_extents(copy, words);
        uint64_t end = MIN(wanted, copy_extent_count(copy));
        uint64_t asked = words[WORD_NEXT_INDEX];
        uint32_t index = (uint32_t)MAX(next, asked);

        for (struct fill *fill; index < end; index++) {
                if (extent_is_stored(copy, index) || fill_find(copy, index))
                        continue;

                /* An overtaking piece may have counted this very read already. */
                bool is_unread = index * EXTENT_BYTES >= words[WORD_FRONTIER];
                uint64_t since_ms =
                        is_unread ? eviction_foresee_miss(copies_of(copy)->order,
                                                          extent_key(copy, index), order_now_ms())
                                  : 0;

                if (fill_begin(copy, index, FILL_AHEAD, since_ms, &fill) < 0)
                        break;
                fill_start(fill, read->file);
                fill_release(fill);
        }
        words[WORD_NEXT_INDEX] = index;
}
