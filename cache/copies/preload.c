/* Makes a copy whole. */
#include "internal.h"

#define WINDOW_EXTENTS 8

struct preload {
        struct copy *copy;
        struct source_file *file;
        bool (*progress)(void *context, uint64_t bytes);
        bool (*pace)(void *context, uint64_t bytes);
        void *context;
        uint32_t paced_count; /* The extents before this one have had their turn. */
        struct fill *window[WINDOW_EXTENTS];
        unsigned begun_count;
        unsigned ended_count;
};

/* Waits. */
static int finish_oldest(struct preload *preload)
{
        struct copies *copies = copies_of(preload->copy);
        struct fill *fill = preload->window[preload->ended_count++ % WINDOW_EXTENTS];
        size_t length = fill->length;

        fill_await(fill, preload->file, FILL_ENDED);
        int error = fill->error;
        fill_release(fill);
        if (error || !preload->progress)
                return error;
        copies_unlock(copies);
        bool proceed = preload->progress(preload->context, length);
        copies_lock(copies);
        return proceed ? 0 : -ECANCELED;
}

/* Waits, and then the extent may have been stored meanwhile. */
static int await_turn(struct preload *preload, uint32_t index)
{
        struct copy *copy = preload->copy;
        size_t length = extent_length(copy, index);
        int error = 0;

        if (!preload->pace || index < preload->paced_count || extent_is_stored(copy, index))
                return 0;
        preload->paced_count = index + 1;
        /* Or progress would lag by a whole window. Other files keep the source busy meanwhile. */
        while (!error && preload->ended_count < preload->begun_count)
                error = finish_oldest(preload);
        if (error)
                return error;
        copies_unlock(copies_of(copy));
        bool proceed = preload->pace(preload->context, length);
        copies_lock(copies_of(copy));
        return proceed ? 0 : -ECANCELED;
}

/* -EAGAIN until something in flight has ended. */
static int request(struct preload *preload, uint32_t index)
{
        struct copy *copy = preload->copy;
        int error = await_turn(preload, index);

        if (error)
                return error;
        if (extent_is_stored(copy, index)) {
                /* Keeps the rest of the file from displacing it. */
                order_read(copy, index);
                return 0;
        }
        if (preload->begun_count - preload->ended_count == WINDOW_EXTENTS)
                return -EAGAIN;

        struct fill *fill = fill_find(copy, index);

        if (fill) {
                fill->references++;
        } else {
                error = fill_begin(copy, index, FILL_PRELOAD, EVICTION_AT_ONCE, &fill);
                if (error)
                        return error;
                if (copy_extent_count(copy) > 1)
                        fill_start(fill, preload->file);
        }
        preload->window[preload->begun_count++ % WINDOW_EXTENTS] = fill;
        return 0;
}

/* Waits. */
static int fill_missing(struct preload *preload)
{
        struct copies *copies = copies_of(preload->copy);
        int error = 0;

        for (uint32_t index = 0; index < copy_extent_count(preload->copy) && !error;) {
                error = request(preload, index);
                if (!error) {
                        index++;
                } else if (error == -EAGAIN && preload->ended_count < preload->begun_count) {
                        error = finish_oldest(preload);
                } else if (error == -EAGAIN) {
                        pthread_cond_wait(&copies->changed, &copies->mutex);
                        error = 0;
                }
        }
        while (!error && preload->ended_count < preload->begun_count)
                error = finish_oldest(preload);
        while (preload->ended_count < preload->begun_count)
                fill_release(preload->window[preload->ended_count++ % WINDOW_EXTENTS]);
        return error;
}

int copy_fill(struct copy *copy, struct source_file *file,
              bool (*pace)(void *context, uint64_t bytes),
              bool (*progress)(void *context, uint64_t bytes), void *context)
{
        struct preload preload = {
                .copy = copy, .file = file, .pace = pace, .progress = progress, .context = context};
        AUTO_LOCK(&copies_of(copy)->mutex);
        int error = fill_missing(&preload);

        /* The fetch that failed may have been another reader's, or the file was found damaged. */
        if (error != -ECANCELED && error != -ENOSPC && !copy_is_whole(copy))
                error = fill_missing(&preload);
        if (error)
                return error;
        if (copy->retired)
                return -ESTALE;
        return copy_is_whole(copy) ? 0 : -ENOSPC;
}
