/* A seal is a digest of what stat says of a cache file after our last change to it. While it
 * matches, nobody else has written the file, and it may be lent unread.
 *
 * A mismatch is not yet damage: a kill or a power cut leaves one too. The seal becomes 0, reads go
 * through the daemon, and only a check of every byte gives a new one. */
#include "internal.h"

struct verification {
        struct task task;
        struct copy *copy;
};

static uint32_t seal_of(const struct store_file_status *status)
{
        /* Not the count of blocks, which a filesystem may change by itself. */
        bool has_holes = status->allocated_bytes < status->size_bytes;

        return (uint32_t)hash_number(hash_number(status->inode) + (uint64_t)status->mtime_ns * 2 +
                                     has_holes) |
               1;
}

/* Takes the outcome of a stat, and reports the damage that it shows. */
static int judge(struct copy *copy, struct store_file file, int error,
                 const struct store_file_status *status)
{
        if (!error && status->size_bytes == copy->version.size_bytes)
                return 0;
        if (error && error != -ENOENT)
                return error;
        AUTO_LOCK(&copies_of(copy)->mutex);
        const char *symptom = error ? "its file is missing" : "its file has the wrong size";

        return copy_report_damage(copy, file.id, symptom) ? -EBADMSG : -ENOENT;
}

static int look(struct copy *copy, struct store_file file, uint32_t *seal)
{
        struct store_file_status status;
        int error = judge(copy, file, store_stat(copies_of(copy)->store, file, &status), &status);

        *seal = error ? 0 : seal_of(&status);
        return error;
}

int seal_open(struct copy *copy, struct store_file file, uint32_t seal, bool *intact)
{
        struct store_file_status status;
        AUTO_CLOSE int fd = store_open_file(copies_of(copy)->store, file, &status);
        int error = judge(copy, file, MIN(fd, 0), &status);

        *intact = !error && seal_of(&status) == seal;
        return error ? error : take_fd(&fd);
}

int seal_check(struct copy *copy, struct store_file file, uint32_t seal, bool *intact)
{
        uint32_t found;
        int error = look(copy, file, &found);

        *intact = !error && found == seal;
        return error;
}

uint32_t seal_take(struct copy *copy, struct store_file file)
{
        struct store_file_status status;

        return store_stat(copies_of(copy)->store, file, &status) < 0 ? 0 : seal_of(&status);
}

int seal_create(struct copy *copy, struct store_file file, const void *data, uint32_t *seal)
{
        struct store_file_status status;
        int error = store_create_whole(copies_of(copy)->store, file, data, copy->version.size_bytes,
                                       &status);

        *seal = error ? 0 : seal_of(&status);
        return error;
}

int seal_punch(struct copy *copy, uint32_t first, uint32_t count)
{
        struct copies *copies = copies_of(copy);
        bool intact;

        copies_lock(copies);
        struct store_file file = copy_file(copy);
        uint32_t seal = copy->seal;
        copies_unlock(copies);

        int error = seal_check(copy, file, seal, &intact);
        if (!error)
                error = store_punch(copies->store, file, first * EXTENT_BYTES,
                                    count * EXTENT_BYTES);
        seal = intact ? seal_take(copy, file) : 0;
        AUTO_LOCK(&copies->mutex);
        copy->seal = seal;
        return error;
}

static bool has_whole_file(const struct copy *copy, struct store_file file)
{
        return copy->id == file.id && copy_is_whole(copy) && !copies_of(copy)->stopping;
}

/* Waits. -ENOENT if the extent is not stored, or has left meanwhile. */
static int verify_extent(struct copy *copy, uint32_t index,
                         bool (*progress)(void *context, uint64_t bytes), void *context)
{
        struct piece piece = {.copy = copy, .index = index, .length = extent_length(copy, index)};
        uint16_t generation = copy->extents[index].generation;

        if (!extent_is_stored(copy, index))
                return -ENOENT;

        int error = stored_read(&piece, NULL);

        /* Still stored, but its checksums could not be had: that is no proof of soundness. */
        if (error == -ENOENT && copy->extents[index].generation == generation)
                return -EAGAIN;
        if (error || !progress)
                return error;
        copies_unlock(copies_of(copy));
        bool goes_on = progress(context, piece.length);
        copies_lock(copies_of(copy));
        return goes_on ? 0 : -ECANCELED;
}

int seal_verify(struct copy *copy, bool (*progress)(void *context, uint64_t bytes), void *context,
                uint32_t *seal)
{
        struct copies *copies = copies_of(copy);
        struct store_file file = copy_file(copy);

        *seal = 0;
        if (copy->stored_count == 0)
                return 0;
        copies_unlock(copies);
        /* Taken before the reads, so that a write during them breaks it. */
        int error = look(copy, file, seal);
        /* The kernel is handed the file by its name, so that is the one to check. */
        if (!error)
                error = store_reopen(copies->store, file);
        copies_lock(copies);
        for (uint32_t i = 0; i < copy_extent_count(copy) && !error; i++) {
                error = copies->stopping ? -ECANCELED : verify_extent(copy, i, progress, context);
                if (error == -ENOENT) {
                        *seal = 0;
                        error = 0;
                }
        }
        if (error)
                *seal = 0;
        return error == -ENOENT ? 0 : error;
}

int copy_verify(struct copy *copy, bool (*progress)(void *context, uint64_t bytes), void *context)
{
        AUTO_LOCK(&copies_of(copy)->mutex);
        uint32_t seal;

        return seal_verify(copy, progress, context, &seal);
}

static void run_verification(struct task *task)
{
        AUTO_FREE struct verification *verification = CONTAINER_OF(task, struct verification, task);
        struct copy *copy = verification->copy;
        AUTO_LOCK(&copies_of(copy)->mutex);
        struct store_file file = copy_file(copy);
        uint32_t seal = 0;

        if (has_whole_file(copy, file))
                (void)seal_verify(copy, NULL, NULL, &seal);
        if (seal && has_whole_file(copy, file)) {
                copy->seal = seal;
                record_update(copy);
        }
        copy->verifying = false;
        copy_release(copy);
}

void seal_renew(struct copy *copy)
{
        if (copy->verifying || copies_of(copy)->stopping)
                return;

        struct verification *verification = malloc(sizeof(*verification));

        if (!verification)
                return;
        *verification = (struct verification){{.run = run_verification}, copy};
        if (pool_submit(copies_of(copy)->verifiers, &verification->task) < 0) {
                free(verification);
                return;
        }
        copy->verifying = true;
        copy_hold(copy);
}
