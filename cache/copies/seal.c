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

        return (uint32_t)hash_number((uint64_t)status->mtime_ns * 2 + has_holes) | 1;
}

static int look(struct copy *copy, struct store_file file, uint32_t *seal)
{
        struct store_file_status status;
        int error = store_stat(copy->copies->store, file, &status);

        *seal = 0;
        if (!error && status.size_bytes == copy->version.size_bytes) {
                *seal = seal_of(&status);
                return 0;
        }
        if (error && error != -ENOENT)
                return error;
        AUTO_LOCK(&copy->copies->mutex);
        copy_report_damage(copy, file.id,
                           error ? "its file is missing" : "its file has the wrong size");
        return -EBADMSG;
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

        return store_stat(copy->copies->store, file, &status) < 0 ? 0 : seal_of(&status);
}

int seal_punch(struct copy *copy, uint32_t first, uint32_t count)
{
        struct copies *copies = copy->copies;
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
        return copy->id == file.id && copy_is_whole(copy) && !copy->copies->stopping;
}

/* Waits. Returns the seal of a sound file, else 0. */
static uint32_t verify(struct copy *copy, struct store_file file)
{
        uint32_t seal;

        copies_unlock(copy->copies);
        int error = look(copy, file, &seal);
        copies_lock(copy->copies);
        for (uint32_t i = 0; i < copy_extent_count(copy) && !error; i++) {
                struct piece piece = {.copy = copy, .index = i, .length = extent_length(copy, i)};

                error = has_whole_file(copy, file) ? stored_read(&piece, NULL) : -ENOENT;
        }
        /* Taken before the reads, so that a write during them breaks it. */
        return error ? 0 : seal;
}

static void run_verification(struct task *task)
{
        AUTO_FREE struct verification *verification = CONTAINER_OF(task, struct verification, task);
        struct copy *copy = verification->copy;
        AUTO_LOCK(&copy->copies->mutex);
        struct store_file file = copy_file(copy);
        uint32_t seal = has_whole_file(copy, file) ? verify(copy, file) : 0;

        if (seal && has_whole_file(copy, file)) {
                copy->seal = seal;
                record_update(copy);
        }
        copy->verifying = false;
        copy_release(copy);
}

void seal_renew(struct copy *copy)
{
        if (copy->verifying || copy->copies->stopping)
                return;

        struct verification *verification = malloc(sizeof(*verification));

        if (!verification)
                return;
        *verification = (struct verification){{.run = run_verification}, copy};
        if (pool_submit(copy->copies->verifiers, &verification->task) < 0) {
                free(verification);
                return;
        }
        copy->verifying = true;
        copy_hold(copy);
}
