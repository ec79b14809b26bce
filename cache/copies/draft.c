/* Builds a copy out of the writes to a file that began empty.
 *
 * The writer only queues its bytes. One task at a time applies them, in order, to a buffer of one
 * extent, and saves that when another extent is wanted. Until the end the file belongs to a retired
 * stand-in, which is charged whole extents, and which nothing can find or record. */
#include "internal.h"

#include "cache/draft.h"

#define BACKLOG_LIMIT_BYTES (128 * MIB) /* Of all drafts. */
#define DISK_SHARE 2 /* A larger file would empty the cache, and then perhaps not fit. */
#define NO_EXTENT UINT32_MAX

struct patch {
        STAILQ_ENTRY(patch) link;
        uint64_t offset;
        size_t length;
        char data[];
};

struct draft {
        struct task task;
        struct copy *stand_in;
        STAILQ_HEAD(, patch) patches;
        uint64_t size_bytes;
        bool running;
        bool spoiled;

        /* These are the running task's, or else the owner's. */
        char *buffer;
        uint32_t index;     /* of the buffer */
        struct sums **sums; /* For each extent that is saved. */
        size_t sums_count;
};

struct draft *draft_begin(struct copies *copies, const struct treatment *treatment, uid_t user)
{
        AUTO_FREE struct draft *draft = calloc(1, sizeof(*draft));
        AUTO_LOCK(&copies->mutex);

        if (!draft || copies->draft_bytes + EXTENT_BYTES > BACKLOG_LIMIT_BYTES)
                return NULL;
        draft->stand_in = copy_create(copies, &(struct version){.size_bytes = EXTENT_BYTES});
        if (!draft->stand_in)
                return NULL;
        draft->stand_in->retired = true;
        draft->index = NO_EXTENT;
        STAILQ_INIT(&draft->patches);
        if (treat_assign(draft->stand_in, treatment, user) < 0 ||
            !(draft->buffer = buffer_take(copies, EXTENT_BYTES))) {
                copy_release(draft->stand_in);
                return NULL;
        }
        copies->draft_bytes += EXTENT_BYTES;
        return take_pointer(&draft);
}

/* Makes room for one more extent, and the file if there is none. Waits. */
static int grow(struct copy *stand_in)
{
        struct copies *copies = copies_of(stand_in);
        struct disk_usage usage;

        if (room_place(stand_in) < 0)
                return -EIO;
        store_disk_usage(copies->store, stand_in->disk, &usage);
        if (stand_in->grown_steps * GROWTH_STEP_BYTES >= usage.limit_bytes / DISK_SHARE ||
            !room_admits(stand_in, 0, EVICTION_AT_ONCE))
                return -ENOSPC;
        eviction_expect(stand_in->group, EXTENT_BYTES);
        int error = room_reserve(copy_shelf(stand_in), EXTENT_BYTES);
        if (error) {
                eviction_expect(stand_in->group, -(int64_t)EXTENT_BYTES);
                return error;
        }
        stand_in->grown_steps += EXTENT_BYTES / GROWTH_STEP_BYTES;
        if (stand_in->id)
                return 0;
        stand_in->id = store_new_id(copies->store);
        copies_unlock(copies);
        error = store_create(copies->store, copy_file(stand_in), 0);
        copies_lock(copies);
        return error;
}

static int extend_sums(struct draft *draft, size_t count)
{
        if (count <= draft->sums_count)
                return 0;

        struct sums **sums = reallocarray(draft->sums, 2 * count, sizeof(struct sums *));

        if (!sums)
                return -ENOMEM;
        while (draft->sums_count < 2 * count)
                sums[draft->sums_count++] = NULL;
        draft->sums = sums;
        return 0;
}

static int save(struct draft *draft, size_t length)
{
        struct copies *copies = copies_of(draft->stand_in);
        AUTO_FREE struct sums *sums = sums_create(length);
        int error = 0;

        if (!sums)
                return -ENOMEM;
        if (!draft->sums[draft->index]) {
                AUTO_LOCK(&copies->mutex);
                error = grow(draft->stand_in);
        }
        if (error)
                return error;
        sums->index = draft->index;
        sums_compute(sums, draft->buffer, length);
        free(draft->sums[draft->index]);
        draft->sums[draft->index] = take_pointer(&sums);
        return store_write(copies->store, copy_file(draft->stand_in), draft->index * EXTENT_BYTES,
                           draft->buffer, length);
}

static int reload(struct draft *draft, const struct sums *saved)
{
        AUTO_FREE struct sums *found = sums_create(EXTENT_BYTES);
        const void *data;

        if (!found)
                return -ENOMEM;
        if (store_read(copies_of(draft->stand_in)->store, copy_file(draft->stand_in),
                       saved->index * EXTENT_BYTES, EXTENT_BYTES, &data) != (ssize_t)EXTENT_BYTES)
                return -EIO;
        memcpy(draft->buffer, data, EXTENT_BYTES);
        found->index = saved->index;
        sums_compute(found, draft->buffer, EXTENT_BYTES);
        return memcmp(found->values, saved->values, EXTENT_BLOCKS * sizeof(uint32_t)) ? -EBADMSG
                                                                                      : 0;
}

static int turn_to(struct draft *draft, uint32_t index)
{
        if (draft->index == index)
                return 0;

        int error = extend_sums(draft, (size_t)index + 1);

        if (!error && draft->index != NO_EXTENT)
                error = save(draft, EXTENT_BYTES);
        if (error)
                return error;
        draft->index = index;
        if (draft->sums[index])
                return reload(draft, draft->sums[index]);
        memset(draft->buffer, 0, EXTENT_BYTES);
        return 0;
}

static int apply(struct draft *draft, const struct patch *patch)
{
        for (size_t done = 0; done < patch->length;) {
                uint64_t offset = patch->offset + done;
                size_t length = MIN(patch->length - done, EXTENT_BYTES - offset % EXTENT_BYTES);
                int error = turn_to(draft, (uint32_t)(offset / EXTENT_BYTES));

                if (error)
                        return error;
                memcpy(draft->buffer + offset % EXTENT_BYTES, patch->data + done, length);
                done += length;
        }
        return 0;
}

static void run_patches(struct task *task)
{
        struct draft *draft = CONTAINER_OF(task, struct draft, task);
        struct copies *copies = copies_of(draft->stand_in);
        AUTO_LOCK(&copies->mutex);

        for (struct patch *patch; (patch = STAILQ_FIRST(&draft->patches));) {
                STAILQ_REMOVE_HEAD(&draft->patches, link);
                if (!draft->spoiled) {
                        copies_unlock(copies);
                        int error = apply(draft, patch);
                        copies_lock(copies);
                        draft->spoiled |= error < 0;
                }
                copies->draft_bytes -= sizeof(*patch) + patch->length;
                free(patch);
        }
        draft->running = false;
        pthread_cond_broadcast(&copies->changed);
}

bool draft_write(struct draft *draft, const void *data, size_t length, uint64_t offset)
{
        struct copies *copies = copies_of(draft->stand_in);
        AUTO_FREE struct patch *patch = malloc(sizeof(*patch) + length);
        struct disk_usage usage;

        store_usage(copies->store, &usage);
        if (patch) {
                *patch = (struct patch){.offset = offset, .length = length};
                memcpy(patch->data, data, length);
        }
        AUTO_LOCK(&copies->mutex);
        if (!patch || offset + length > MIN(usage.limit_bytes, MAX_COPY_BYTES) ||
            copies->draft_bytes + length > BACKLOG_LIMIT_BYTES)
                draft->spoiled = true;
        if (!draft->spoiled && !draft->running) {
                draft->task.run = run_patches;
                draft->running = pool_submit(copies->drafters, &draft->task) == 0;
                draft->spoiled = !draft->running;
        }
        if (draft->spoiled)
                return false;
        draft->size_bytes = MAX(draft->size_bytes, offset + length);
        copies->draft_bytes += sizeof(*patch) + length;
        STAILQ_INSERT_TAIL(&draft->patches, patch, link);
        patch = NULL;
        return true;
}

/* Gives the file its true end. */
static int complete(struct draft *draft)
{
        uint32_t last = (uint32_t)((draft->size_bytes - 1) / EXTENT_BYTES);
        int error = turn_to(draft, last);

        if (!error)
                error = save(draft, draft->size_bytes - last * EXTENT_BYTES);
        return error ? error
                     : store_truncate(copies_of(draft->stand_in)->store, copy_file(draft->stand_in),
                                      draft->size_bytes);
}

/* Moves the file from the stand-in to a copy. An extent that was never written stays absent. */
static void publish(struct draft *draft, const struct version *version, const char *path,
                    uint32_t seal)
{
        struct copy *stand_in = draft->stand_in;
        struct copies *copies = copies_of(stand_in);
        struct copy *rival = index_find(copies, version->inode);
        struct copy *copy = copy_create(copies, version);

        if (!copy)
                return;
        if (rival)
                copy_retire(rival);
        table_insert(&copies->by_inode, &copy->entry, hash_number(version->inode));
        copy->id = stand_in->id;
        copy->disk = stand_in->disk;
        copy->placed = true;
        copy->group = stand_in->group;
        copy->seal = seal;
        stand_in->id = 0;
        name_set(copy, path);
        for (uint32_t i = 0; i < copy_extent_count(copy); i++) {
                if (!draft->sums[i])
                        continue;
                extent_set_state(copy, i, EXTENT_WRITTEN);
                order_add(copy, i, order_now_ms());
                record_queue(copy, take_pointer(&draft->sums[i]));
        }
        store_release(copies->store, copy->disk,
                      copy_charged_bytes(stand_in) - copy_charged_bytes(copy));
        copy_release(copy);
}

void draft_end(struct draft *draft, const struct version *version, const char *path)
{
        struct copy *stand_in = draft->stand_in;
        struct copies *copies = copies_of(stand_in);
        AUTO_LOCK(&copies->mutex);

        if (!version || !draft->size_bytes || version->size_bytes != draft->size_bytes)
                draft->spoiled = true;
        /* Bounded, since the task only makes calls that have a deadline. */
        while (draft->running)
                pthread_cond_wait(&copies->changed, &copies->mutex);
        if (version && !draft->spoiled) {
                copies_unlock(copies);
                load_inode(copies, version->inode);
                uint32_t seal = complete(draft) ? 0 : seal_take(stand_in, copy_file(stand_in));
                copies_lock(copies);
                if (seal)
                        publish(draft, version, path, seal);
        }
        eviction_expect(stand_in->group, -(int64_t)(stand_in->grown_steps * GROWTH_STEP_BYTES));
        copy_doom(stand_in);
        copy_release(stand_in);
        buffer_return(copies, draft->buffer, EXTENT_BYTES);
        copies->draft_bytes -= EXTENT_BYTES;
        for (size_t i = 0; i < draft->sums_count; i++)
                free(draft->sums[i]);
        free(draft->sums);
        free(draft);
}
