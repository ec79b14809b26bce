/* Loans of whole files to the kernel, and the changes that their readers must see. */
#include "internal.h"

static void take_loan(struct copy *copy)
{
        copy_hold(copy);
        if (copy->loans++ == 0 && copy->keeps == 0)
                order_apply(copy, eviction_hold);
}

static void end_loan(struct copy *copy)
{
        if (--copy->loans == 0) {
                if (copy->keeps == 0)
                        order_apply(copy, eviction_let_go);
                if (copy->doomed)
                        reclaim_queue(copy);
        }
        copy_release(copy);
}

static bool is_lendable(const struct copy *copy)
{
        return copy->id && copy_is_whole(copy) && !shelf_has_failed(copy_shelf(copy));
}

bool copy_lend(struct copy *copy, int *lent_fd)
{
        AUTO_CLOSE int fd = -1; /* Closed after the mutex is released. */

        if (!copy)
                return false;
        AUTO_LOCK(&copies_of(copy)->mutex);
        struct store_file file = copy_file(copy);
        uint32_t seal = copy->seal;
        bool intact;

        if (!is_lendable(copy))
                return false;
        /* The loan comes after the check, so that a damaged copy can fill again in place. */
        copies_unlock(copies_of(copy));
        fd = seal_open(copy, file, seal, &intact);
        copies_lock(copies_of(copy));
        if (fd < 0 || !is_lendable(copy) || copy->id != file.id || copy->seal != seal)
                return false;
        if (!intact) {
                copy->seal = 0;
                seal_renew(copy);
                return false;
        }
        copy->ever_lent = true;
        take_loan(copy);
        *lent_fd = take_fd(&fd);
        return true;
}

void copy_note_use(struct copy *copy)
{
        if (!copy)
                return;
        AUTO_LOCK(&copies_of(copy)->mutex);

        if (copy_is_whole(copy))
                order_apply(copy, eviction_read);
}

void copy_lend_again(struct copy *copy)
{
        AUTO_LOCK(&copies_of(copy)->mutex);

        take_loan(copy);
        if (copy->doomed)
                copy_retire(copy);
}

void copy_return(struct copy *copy)
{
        AUTO_LOCK(&copies_of(copy)->mutex);

        end_loan(copy);
}

static struct store_file current_file(struct copy *copy)
{
        AUTO_LOCK(&copies_of(copy)->mutex);

        return copy_file(copy);
}

uint64_t copy_id(struct copy *copy)
{
        return current_file(copy).id;
}

int copy_open_file(struct copy *copy)
{
        struct store_file_status status;

        return store_open_file(copies_of(copy)->store, current_file(copy), &status);
}

/* Waits. */
static int charge_growth(struct copy *copy, uint64_t end)
{
        uint64_t size_bytes = copy->version.size_bytes;

        if (end > MAX_COPY_BYTES)
                return -EFBIG;

        uint64_t wanted_steps = end > size_bytes ? howmany(end - size_bytes, GROWTH_STEP_BYTES) : 0;

        /* A suspended cache counts no space. */
        if (wanted_steps <= copy->grown_steps || store_is_suspended(copies_of(copy)->store))
                return 0;

        uint32_t added_steps = (uint32_t)wanted_steps - copy->grown_steps;
        /* A refusal here leaves readers with old bytes, so an earlier one must not stand for it. */
        copy_shelf(copy)->refusing_until_ns = 0;
        int error = room_reserve(copy_shelf(copy), added_steps * GROWTH_STEP_BYTES);

        if (!error)
                copy->grown_steps += added_steps;
        return error;
}

/* On 1, holds a loan of its own for a change that ends at this offset. On 0, nobody reads it. */
static int begin_mirror(struct copy *copy, uint64_t end)
{
        AUTO_LOCK(&copies_of(copy)->mutex);

        /* An earlier worker may have retired it without the catalog learning of it. */
        copy_retire(copy);
        if (copy->loans == 0)
                return 0;
        take_loan(copy);

        int error = charge_growth(copy, end);

        if (error)
                end_loan(copy);
        return error ? error : 1;
}

int copy_mirror_write(struct copy *copy, const void *data, uint64_t length, uint64_t offset)
{
        int result = begin_mirror(copy, offset + length);

        if (result <= 0)
                return result;
        result = 0;
        for (uint64_t done = 0; done < length && !result; done += STORE_MAX_IO_BYTES)
                result = store_write(copies_of(copy)->store, current_file(copy), offset + done,
                                     data ? (const char *)data + done : NULL,
                                     MIN(STORE_MAX_IO_BYTES, length - done));
        copy_return(copy);
        return result;
}

int copy_mirror_truncate(struct copy *copy, uint64_t size_bytes)
{
        int result = begin_mirror(copy, 0);

        if (result <= 0)
                return result;
        result = store_truncate(copies_of(copy)->store, current_file(copy), size_bytes);
        copy_return(copy);
        return result;
}
