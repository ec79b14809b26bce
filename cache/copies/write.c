/* Puts a fetched extent on the disk. */
#include "internal.h"

/* Waits until what was in the extent's place has left, and takes busy. */
static int occupy_place(const struct fill *fill)
{
        struct copy *copy = fill->copy;
        int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_NS;

        for (;;) {
                if (copy->retired)
                        return -ESTALE;
                if (shelf_has_failed(copy_shelf(copy)))
                        return -EIO;
                if (!copy->busy && !copy->doomed &&
                    copy->extents[fill->index].state == EXTENT_ABSENT)
                        break;
                if (copies_of(copy)->stopping || !copies_wait(copies_of(copy), deadline_ns))
                        return -ETIMEDOUT;
        }
        copy_occupy(copy);
        return 0;
}

/* Waits. *touched tells whether a failure may have left data behind. */
static int write_file(const struct fill *fill, bool *touched)
{
        struct copy *copy = fill->copy;
        struct store *store = copies_of(copy)->store;
        uint64_t offset = fill->index * EXTENT_BYTES;
        uint32_t seal = copy->seal;
        bool is_new = copy->id == 0;
        bool intact = true;

        if (is_new)
                copy->id = store_new_id(store);
        struct store_file file = copy_file(copy);

        copies_unlock(copies_of(copy));
        int error = is_new ? store_create(store, file, copy->version.size_bytes)
                           : seal_check(copy, file, seal, &intact);
        *touched = is_new || !error;
        if (!error)
                error = store_write(store, file, offset, fill->data, fill->length);
        /* A full disk is no reason to give up the rest of a large file. */
        if (error == -ENOSPC && !is_new && store_punch(store, file, offset, EXTENT_BYTES) == 0)
                *touched = false;
        seal = intact ? seal_take(copy, file) : 0;
        copies_lock(copies_of(copy));
        copy->seal = seal;
        return error;
}

/* Waits. */
static int write_small_file(const struct fill *fill, bool *touched)
{
        struct copy *copy = fill->copy;
        uint32_t seal;

        copy->id = store_new_id(copies_of(copy)->store);
        struct store_file file = copy_file(copy);

        copies_unlock(copies_of(copy));
        int error = seal_create(copy, file, fill->data, &seal);
        copies_lock(copies_of(copy));
        *touched = true;
        copy->seal = seal;
        return error;
}

static void publish(struct fill *fill)
{
        struct copy *copy = fill->copy;

        extent_set_state(copy, fill->index, EXTENT_WRITTEN);
        order_add(copy, fill->index, order_now_ms());
        record_queue(copy, take_pointer(&fill->sums));
        if (copy_is_whole(copy) && !copy->seal)
                seal_renew(copy);
}

/* Waits. -EAGAIN if the file went away under the write. */
static int keep(struct fill *fill)
{
        struct copy *copy = fill->copy;
        uint64_t footprint = extent_footprint(copy, fill->index);
        bool touched = false;
        int error = copy->retired ? -ESTALE : room_reserve(copy_shelf(copy), footprint);

        if (error)
                return error;
        copy_shelf(copy)->placing_bytes += footprint;
        error = occupy_place(fill);
        if (!error) {
                bool is_small = copy->id == 0 && copy->version.size_bytes < STORE_SMALL_BYTES;

                error = is_small ? write_small_file(fill, &touched) : write_file(fill, &touched);
                if (copy->doomed)
                        error = -EAGAIN;
                copy_vacate(copy);
        }
        copy_shelf(copy)->placing_bytes -= footprint;
        if (!error) {
                publish(fill);
        } else if (touched) {
                extent_set_state(copy, fill->index, EXTENT_LEAVING);
                copy_doom(copy);
        } else {
                store_release(copies_of(copy)->store, copy->disk, footprint);
        }
        return error;
}

void write_run(struct task *task)
{
        struct fill *fill = CONTAINER_OF(task, struct fill, write_task);

        sums_compute(fill->sums, fill->data, fill->length);
        AUTO_LOCK(&copies_of(fill->copy)->mutex);
        int error = keep(fill);

        if (error == -EAGAIN)
                error = keep(fill);
        if (error && fill->copy->retired)
                error = -ESTALE;
        fill_end(fill, error && error != -ESTALE ? -ENOSPC : error);
}
