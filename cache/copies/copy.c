/* One copy's life, and the counts that follow its extents. */
#include "internal.h"

#include <inttypes.h>

struct copy *copy_create(struct copies *copies, const struct version *version)
{
        if (version->size_bytes > MAX_COPY_BYTES)
                return NULL;

        size_t count = MAX(howmany(version->size_bytes, EXTENT_BYTES), 1);
        struct copy *copy = calloc(1, sizeof(*copy) + count * sizeof(struct extent));

        if (!copy)
                return NULL;
        copy->version = *version;
        copy->group = eviction_default_group(copies->order);
        copy->references = 1;
        return copy;
}

struct copy *copy_hold(struct copy *copy)
{
        copy->references++;
        return copy;
}

void copy_release(struct copy *copy)
{
        if (--copy->references > 0)
                return;
        name_clear(copy);
        if (copy->id)
                return;
        if (!copy->retired)
                table_remove(&copies_of(copy)->by_inode, &copy->entry);
        free(copy);
}

struct copy *copy_ref(struct copy *copy)
{
        if (!copy)
                return NULL;
        AUTO_LOCK(&copies_of(copy)->mutex);
        return copy_hold(copy);
}

void copy_unref(struct copy *copy)
{
        if (!copy)
                return;
        AUTO_LOCK(&copies_of(copy)->mutex);
        copy_release(copy);
}

static uint64_t bytes_of(const struct copy *copy, uint32_t count, bool with_last)
{
        uint64_t unused_bytes = copy_extent_count(copy) * EXTENT_BYTES - copy->version.size_bytes;

        return count * EXTENT_BYTES - (with_last ? unused_bytes : 0);
}

uint64_t copy_stored_bytes(const struct copy *copy)
{
        return bytes_of(copy, copy->stored_count,
                        copy->stored_count && extent_is_stored(copy, copy_extent_count(copy) - 1));
}

uint64_t copy_charged_bytes(const struct copy *copy)
{
        uint64_t bytes = copy->grown_steps * GROWTH_STEP_BYTES;

        for (uint32_t i = 0; i < copy_extent_count(copy); i++)
                if (copy->extents[i].state != EXTENT_ABSENT)
                        bytes += extent_footprint(copy, i);
        return bytes;
}

uint64_t copy_cached_bytes(struct copy *copy)
{
        if (!copy)
                return 0;
        AUTO_LOCK(&copies_of(copy)->mutex);
        uint32_t count = copy->stored_count + copy->fetched_count;
        uint32_t last = copy_extent_count(copy) - 1;

        if (copy->retired || count == 0)
                return 0;
        return bytes_of(copy, count, extent_is_stored(copy, last) || copy->extents[last].fetched);
}

enum copy_presence copy_presence(struct copy *copy)
{
        if (!copy)
                return COPY_ABSENT;

        uint64_t bytes = copy_cached_bytes(copy);

        if (bytes == copy->version.size_bytes)
                return COPY_WHOLE;
        return bytes ? COPY_PARTIAL : COPY_ABSENT;
}

void extent_set_state(struct copy *copy, uint32_t index, enum extent_state state)
{
        struct copies *copies = copies_of(copy);
        struct extent *extent = &copy->extents[index];
        bool was_stored = extent_is_stored(copy, index);

        /* Set this late so that a huge file's untouched extents take no memory. */
        extent->index = index;
        extent->state = (uint8_t)state;
        if (state == EXTENT_ABSENT)
                sums_drop(copies, copy->id, index);
        if (was_stored == extent_is_stored(copy, index))
                return;
        if (was_stored) {
                extent->generation++;
                copies->cached_files -= copy_is_whole(copy);
                copies->cached_bytes -= extent_length(copy, index);
                copy->stored_count--;
        } else {
                copy->stored_count++;
                copies->cached_bytes += extent_length(copy, index);
                copies->cached_files += copy_is_whole(copy);
        }
}

static void take_out_of_index(struct copy *copy)
{
        if (!copy->retired)
                table_remove(&copies_of(copy)->by_inode, &copy->entry);
        copy->retired = true;
}

void copy_doom(struct copy *copy)
{
        if (copy->loans > 0)
                take_out_of_index(copy);
        if (copy->doomed || !copy->id)
                return;
        for (uint32_t i = 0; copy->stored_count > 0; i++) {
                if (extent_is_stored(copy, i)) {
                        order_remove(copy, i);
                        extent_set_state(copy, i, EXTENT_LEAVING);
                }
        }
        copy->doomed = true;
        reclaim_queue(copy);
}

void copy_retire(struct copy *copy)
{
        take_out_of_index(copy);
        copy_doom(copy);
}

bool copy_report_damage(struct copy *copy, uint64_t id, const char *symptom)
{
        if (copy->id != id || copy->doomed)
                return false;

        struct disk_usage usage;

        store_disk_usage(copies_of(copy)->store, copy->disk, &usage);
        counter_add(copies_of(copy)->counters, COUNTER_DAMAGED_FILES, 1);
        log_warning("the copy of %s (inode %" PRIu64 ") in %s is damaged: %s; it will be fetched "
                    "again",
                    name_of(copy) ? name_of(copy) : "a file", copy->version.inode, usage.path,
                    symptom);
        copy_doom(copy);
        return true;
}

void copy_occupy(struct copy *copy)
{
        /* Bounded, since the holder only makes calls that have a deadline. */
        while (copy->busy)
                pthread_cond_wait(&copies_of(copy)->changed, &copies_of(copy)->mutex);
        copy->busy = true;
}

void copy_vacate(struct copy *copy)
{
        copy->busy = false;
        pthread_cond_broadcast(&copies_of(copy)->changed);
}
