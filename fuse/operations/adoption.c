#include "adoption.h"

#include "base/descriptors.h"
#include "folders.h"
#include "locks.h"

/* The kernel counts backing ids up, so one that was registered but not yet recorded lies near the
 * last one that was. */
#define BACKING_ID_REACH 1024

static int adopt_folder(struct handle *handle, int fd)
{
        handle->cursor = folder_cursor_create(fd);
        return handle->cursor ? 0 : -ENOMEM;
}

static int adopt_file(struct filesystem *filesystem, struct handle *handle, int fd)
{
        struct handle_record *record = handle->record;

        if (fd >= 0) {
                int r = source_file_adopt(filesystem->source, fd, record->status.st_ino,
                                          record->uid, record->gid, &handle->file);
                if (r < 0)
                        return r;
        }
        if (record->backing_id) {
                struct version version = version_of(&record->status);

                handle->copy = copies_adopt(filesystem->copies, record->copy_id, &version);
                if (!handle->copy)
                        return -ENOMEM;
                copy_lend_again(handle->copy);
                handle->lent = true;
        }
        if (handle_writes(handle)) {
                handle->change = (struct metadata_change){.inode = record->status.st_ino};
                metadata_change_begin(filesystem->metadata, &handle->change);
                handle->changing = true;
        }
        return 0;
}

static int adopt(struct filesystem *filesystem, struct handle *handle)
{
        struct handle_record *record = handle->record;

        if (record->fd >= 0 && !descriptors_claim(record->fd))
                record->fd = -1;
        return S_ISDIR(record->status.st_mode) ? adopt_folder(handle, record->fd)
                                               : adopt_file(filesystem, handle, record->fd);
}

static bool backing_in_use(struct tables *tables, const struct handle_record *record)
{
        struct node *node = slab_find(&tables->nodes, record->node);

        return node && node_backing_id(tables, node) == record->backing_id;
}

/* Closes the ids that no open handle has, each of which would hold its cache file's space. */
static void close_stray_backings(struct filesystem *filesystem)
{
        struct tables *tables = &filesystem->tables;
        int64_t last = *handles_last_backing_id(tables);
        int64_t first = MAX(last - BACKING_ID_REACH, 1);
        bool used[2 * BACKING_ID_REACH + 1] = {false};
        uint32_t index = 0;

        for (struct handle *handle; (handle = handles_step(tables, &index));) {
                int id = handle->record->backing_id;

                if (id && !handle->node && !backing_in_use(tables, handle->record))
                        session_backing_close(filesystem->session, id);
                if (handle->node && id >= first && id - first < (int64_t)ARRAY_LENGTH(used))
                        used[id - first] = true;
        }
        for (size_t i = 0; i < ARRAY_LENGTH(used) && first + (int64_t)i <= INT_MAX; i++)
                if (!used[i])
                        session_backing_close(filesystem->session, (int)(first + (int64_t)i));
}

int adoption_run(struct filesystem *filesystem)
{
        struct tables *tables = &filesystem->tables;
        uint32_t index = 0;

        if (!filesystem->passthrough_refusal && tables->handles.header->end > 1)
                close_stray_backings(filesystem);
        for (struct handle *handle; (handle = handles_step(tables, &index));) {
                if (!handle->node) {
                        handle_free(tables, handle);
                        continue;
                }

                int r = adopt(filesystem, handle);
                if (r < 0)
                        return r;
        }
        return locks_adopt(filesystem);
}
