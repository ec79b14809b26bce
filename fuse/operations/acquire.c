/* The first half of an open: permission, version, source file and copy. */
#include <string.h>

#include "cache/governor.h"
#include "opening.h"
#include "origin.h"
#include "release.h"

#define OPEN_FOR_EXEC 0x20 /* the kernel's __FMODE_EXEC */

int opening_begin(struct opening *opening, struct call *call, int open_flags)
{
        opening->call = call;
        opening->route.path[0] = '\0';
        opening->presence = COPY_ABSENT;
        opening->lent_fd = -1;
        opening->backing_id = 0;
        opening->unkept = NULL;
        opening->deferring = NULL;
        opening->node = NULL;
        opening->attributes_changed = false;
        opening->counted = false;

        AUTO_LOCK_TABLES(call->filesystem);
        opening->handle = handles_create(call->tables, &call->caller, open_flags, request_unique());
        return opening->handle ? 0 : -ENFILE;
}

static void close_spares(struct opening *opening)
{
        cleanup_close(&opening->lent_fd);
        opening->lent_fd = -1;
        if (opening->backing_id)
                session_backing_close(opening->call->filesystem->session, opening->backing_id);
        opening->backing_id = 0;
        source_file_unref(take_pointer(&opening->unkept));
}

static int check_access(struct call *call, const char *path, bool may_defer,
                        struct attributes *attributes)
{
        pthread_mutex_lock(&call->tables->mutex);
        struct version version = node_version(call->tables, call->node);
        struct voucher before = call->node->voucher;
        pthread_mutex_unlock(&call->tables->mutex);

        struct voucher after = before;
        int r = metadata_open(call->filesystem->metadata, &call->caller, path, &version, &after,
                              may_defer, attributes);
        if (memcmp(&before, &after, sizeof(after)) != 0) {
                AUTO_LOCK_TABLES(call->filesystem);
                call->node->voucher = after;
        }
        return r;
}

void opening_end(struct opening *opening)
{
        close_spares(opening);
        if (opening->handle)
                release_handle(opening->call->filesystem, opening->handle);
        if (opening->deferring) {
                struct attributes unwanted;

                (void)check_access(opening->call, opening->route.path, false, &unwanted);
                release_reference(opening->call->filesystem, opening->deferring);
        }
}

void opening_reset(struct opening *opening)
{
        struct handle *handle = opening->handle;

        close_spares(opening);
        release_resources(opening->call->filesystem, handle);
        handle->record->flags = 0;
        handle->status_expiry_ns = 0;
        opening->presence = COPY_ABSENT;
}

/* If the kernel kept such a file's pages, the open that admits it would read nothing. */
static bool awaits_admission(struct opening *opening)
{
        struct call *call = opening->call;

        return governor_decide(call->filesystem->cache->governor, &call->caller,
                               opening->route.path, &opening->handle->record->status)
                       .admit_after > 1;
}

static void attach_copy(struct opening *opening)
{
        struct filesystem *filesystem = opening->call->filesystem;
        struct handle *handle = opening->handle;
        struct version version = version_of(&handle->record->status);

        handle->copy = governor_attach(filesystem->cache->governor, &opening->call->caller,
                                       opening->route.path, &handle->record->status,
                                       opening->counted ? ATTACH_AGAIN : ATTACH_OPEN);
        opening->counted = true;
        opening->presence = copy_presence(handle->copy);
        if (handle->copy ||
            (copies_settle_ns(filesystem->copies, &version) <= 0 && !awaits_admission(opening)))
                handle->record->flags |= HANDLE_SETTLED;
        if (opening->presence == COPY_WHOLE && version.size_bytes &&
            !filesystem->passthrough_refusal && copy_lend(handle->copy, &opening->lent_fd)) {
                handle->lent = true;
                handle->record->copy_id = copy_id(handle->copy);
        } else if (opening->presence == COPY_WHOLE) {
                copy_note_use(handle->copy);
        }
}

void opening_take_file(struct opening *opening, struct source_file *file, const struct stat *status)
{
        struct handle *handle = opening->handle;

        handle->file = file;
        handle->record->status = *status;
        if (handle_writes(handle)) {
                handle->change = (struct metadata_change){.inode = status->st_ino};
                metadata_change_begin(opening->call->filesystem->metadata, &handle->change);
                handle->changing = true;
        }
}

static void remember_status(struct handle *handle, uint64_t changes, int64_t valid_ns)
{
        handle->status_changes = changes;
        handle->status_expiry_ns = clock_monotonic_ns() + MIN(valid_ns, SECOND_NS);
}

/* The reference makes RELEASE wait, so a closed file has no call on the source still to come. */
static void defer_record(struct opening *opening)
{
        AUTO_LOCK_TABLES(opening->call->filesystem);

        opening->deferring = opening->handle;
        opening->deferring->references++;
}

/* Returns 1 if the source has to be asked after all. */
static int acquire_trusted(struct opening *opening, uint64_t changes)
{
        struct handle *handle = opening->handle;
        struct attributes attributes;

        int r = check_access(opening->call, opening->route.path, !opening->deferring, &attributes);
        if (r < 0)
                return r;
        if (r == METADATA_DEFERRED) {
                handle->record->status = attributes.status;
                defer_record(opening);
                return 1;
        }
        if (!S_ISREG(attributes.status.st_mode))
                return -ESTALE;
        if (!attributes.trusted)
                return 1;
        handle->record->status = attributes.status;
        attach_copy(opening);
        /* A file that is read for the first time is opened now, while it surely has its name. */
        if (opening->presence == COPY_ABSENT)
                return 1;
        remember_status(handle, changes, attributes.valid_ns);
        return 0;
}

static int acquire_from_source(struct opening *opening, uint64_t changes)
{
        struct filesystem *filesystem = opening->call->filesystem;
        struct handle *handle = opening->handle;
        struct source_opening how = {.flags = handle->record->open_flags & ~(O_CREAT | O_EXCL)};
        struct version believed = version_of(&handle->record->status);
        struct source_file *file = NULL;
        struct stat status;

        int r = source_open(filesystem->source, &opening->call->caller, opening->route.path, &how,
                            &file, &status);
        struct version found = r == 0 ? version_of(&status) : (struct version){0};
        if (believed.inode && (r == 0 || r == -ENOENT) && !version_equal(&believed, &found)) {
                metadata_forget(filesystem->metadata, opening->route.path, false);
                opening_reset(opening);
        }
        if (r < 0)
                return r;
        opening_take_file(opening, file, &status);
        if (!handle_writes(handle)) {
                if (!handle->copy)
                        attach_copy(opening);
                remember_status(handle, changes, SECOND_NS);
        }
        return 0;
}

int opening_acquire(struct opening *opening)
{
        struct call *call = opening->call;
        struct filesystem *filesystem = call->filesystem;
        struct handle *handle = opening->handle;
        const char *path = opening->route.path;
        uint64_t changes = filesystem->changes;
        int r = 0;

        handle->record->status.st_ino = 0;
        if (handle->record->open_flags & OPEN_FOR_EXEC)
                r = metadata_access(filesystem->metadata, &call->caller, path, X_OK, NULL);
        if (r < 0)
                return r;

        bool trusting = !handle_writes(handle) && !(handle->record->open_flags & O_NOATIME) &&
                        metadata_trusts(filesystem->metadata, path);
        r = trusting ? acquire_trusted(opening, changes) : 1;
        if (r > 0)
                r = acquire_from_source(opening, changes);
        if (r < 0 || handle_writes(handle))
                return r;

        if (handle->lent || !origin_is_affordable(filesystem))
                opening->unkept = take_pointer(&handle->file);
        /* A later open on the source needs the groups, and the opener may be gone by then. */
        if (!handle->file && opening->presence != COPY_WHOLE)
                (void)caller_copy(&handle->opener, &call->caller);
        return 0;
}

/* With nothing to ask the source about, only those who surely may read do. */
static bool may_share(const struct caller *caller, const struct handle_record *record)
{
        return caller->uid == record->uid && caller->gid == record->gid;
}

int opening_acquire_like(struct opening *opening, struct handle *model)
{
        struct call *call = opening->call;
        struct handle *handle = opening->handle;
        struct handle_record *record = handle->record;
        AUTO_SOURCE_FILE struct source_file *theirs = NULL;
        struct source_file *file = NULL;

        if (model->record->backing_id && handle_writes(handle))
                return -ESTALE;
        int r = origin_get(call->filesystem, model, false, &theirs);
        if (r == 0)
                r = source_file_reopen(theirs, &call->caller, record->open_flags, &file);
        else if (!handle_writes(handle) && may_share(&call->caller, model->record))
                r = 0;
        if (r < 0)
                return r;

        pthread_mutex_lock(&call->tables->mutex);
        struct stat status = model->record->status;
        record->flags = model->record->flags & HANDLE_BYPASS;
        record->copy_id = model->record->copy_id;
        handle->copy = copy_ref(model->copy);
        handle->lent = model->lent;
        pthread_mutex_unlock(&call->tables->mutex);

        if (handle->lent)
                copy_lend_again(handle->copy);
        opening->presence = copy_presence(handle->copy);
        opening_take_file(opening, file, &status);
        return 0;
}
