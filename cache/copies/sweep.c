/* Makes a disk agree with its catalog, after a kill or a loss. It runs in the background at every
 * start, so one that was cut short needs no record. Nothing is written to the disk meanwhile. */
#include "internal.h"

static int compare_id(const void *id, const void *item)
{
        uint64_t left = *(const uint64_t *)id;
        uint64_t right = ((const struct inventory_item *)item)->id;

        return (left > right) - (left < right);
}

static int remove_orphan(struct shelf *shelf, uint64_t id)
{
        struct copies *copies = shelf->copies;
        struct store_file file = {id, shelf->disk};
        struct store_file_status status;

        copies_lock(copies);
        bool stopping = copies->stopping;
        bool spared = load_is_claimed(shelf, id);
        copies_unlock(copies);
        if (stopping || spared)
                return stopping ? -ECANCELED : 0;

        int error = store_stat(copies->store, file, &status);

        if (!error) {
                /* It may still be mapped, and then its space is not yet free. */
                store_charge(copies->store, shelf->disk, status.allocated_bytes);
                error = store_unlink(copies->store, file, status.allocated_bytes, true);
                if (error)
                        store_release(copies->store, shelf->disk, status.allocated_bytes);
        }
        /* One file that will not go must not keep the whole disk out of use. */
        return error == -ENOMEM || shelf_has_failed(shelf) ? error : 0;
}

static int sweep_folder(struct shelf *shelf, unsigned folder, struct inventory *inventory)
{
        AUTO_FREE uint64_t *ids = NULL;
        size_t count = 0;
        int error = store_list(shelf->copies->store, shelf->disk, folder, &ids, &count);

        if (error)
                return error == -ENOENT ? 0 : error;
        for (size_t i = 0; i < count && !error; i++) {
                struct inventory_item *item =
                        inventory->count ? bsearch(&ids[i], inventory->items, inventory->count,
                                                   sizeof(*item), compare_id)
                                         : NULL;

                if (item)
                        item->has_file = true;
                else
                        error = remove_orphan(shelf, ids[i]);
        }
        return error;
}

/* Waits. */
static int punch_gaps(struct copy *copy)
{
        uint32_t count = copy_extent_count(copy);
        int error = 0;

        for (uint32_t first = 0, end; first < count && !error && !copy->doomed; first = end + 1) {
                for (end = first; end < count && !extent_is_stored(copy, end);)
                        end++;
                if (end == first)
                        continue;
                copies_unlock(copies_of(copy));
                error = seal_punch(copy, first, end - first);
                copies_lock(copies_of(copy));
        }
        return error;
}

/* Waits. Removes what was written to a partial copy and never recorded. */
static void trim(struct copy *copy)
{
        struct store_file file = copy_file(copy);
        struct store_file_status status;

        copy_occupy(copy);
        copies_unlock(copies_of(copy));
        int error = store_stat(copies_of(copy)->store, file, &status);
        copies_lock(copies_of(copy));
        if (!error && status.allocated_bytes > copy_charged_bytes(copy)) {
                /* Without a hole it may have been whole and lent, and still be mapped (E2). */
                copy->ever_lent = status.allocated_bytes >= copy->version.size_bytes;
                if (copy->ever_lent || punch_gaps(copy) < 0)
                        copy_doom(copy);
                record_update(copy);
        }
        copy_vacate(copy);
}

/* Returns 1 if the copy's file is missing. */
static int check_copy(struct shelf *shelf, const struct inventory_item *item)
{
        AUTO_LOCK(&shelf->copies->mutex);
        struct copy *copy = index_find(shelf->copies, item->inode);

        if (shelf->copies->stopping)
                return -ECANCELED;
        if (!copy || copy->id != item->id || copy->doomed)
                return 0;
        if (!item->has_file) {
                copy_doom(copy);
                return 1;
        }
        if (!copy_is_whole(copy)) {
                trim(copy_hold(copy));
                copy_release(copy);
        }
        return 0;
}

int sweep_shelf(struct shelf *shelf, struct inventory *inventory)
{
        size_t missing_count = 0;
        int result = 0;

        for (unsigned folder = 0; folder < STORE_FOLDERS && result >= 0; folder++)
                result = sweep_folder(shelf, folder, inventory);
        for (size_t i = 0; i < inventory->count && result >= 0; i++) {
                result = check_copy(shelf, &inventory->items[i]);
                missing_count += result > 0;
        }
        if (missing_count > 0) {
                struct disk_usage usage;

                store_disk_usage(shelf->copies->store, shelf->disk, &usage);
                counter_add(shelf->copies->counters, COUNTER_DAMAGED_FILES, missing_count);
                log_warning("%zu cached files are missing from %s; they will be fetched again",
                            missing_count, usage.path);
        }
        return MIN(result, 0);
}
