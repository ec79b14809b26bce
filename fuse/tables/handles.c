#include "handles.h"

#include <errno.h>
#include <stdlib.h>

#include "moves.h"
#include "nodes.h"

static struct handle *wrap(struct tables *tables, struct handle_record *record)
{
        struct handle *handle = calloc(1, sizeof(*handle));

        if (!handle)
                return NULL;
        handle->record = record;
        handle->references = 1;
        handle->opener =
                (struct caller){.uid = record->uid, .gid = record->gid, .tid = record->tid};
        tables->handle_at[slab_index(&tables->handles, record)] = handle;
        return handle;
}

int handles_adopt(struct tables *tables)
{
        uint32_t index = 0;

        /* Only the pages that are used take memory. */
        tables->handle_at = calloc(tables->handles.capacity, sizeof(struct handle *));
        if (!tables->handle_at)
                return -ENOMEM;
        for (struct handle_record *record; (record = slab_step(&tables->handles, &index));) {
                struct handle *handle = wrap(tables, record);

                if (!handle)
                        return -ENOMEM;
                if (record->state == HANDLE_OPEN || record->state == HANDLE_PARKED)
                        handle_place(tables, handle, node_at(tables, record->node), record->state);
        }
        return 0;
}

void handles_clear(struct tables *tables)
{
        for (uint32_t i = 0; tables->handle_at && i < tables->handles.header->end; i++)
                free(tables->handle_at[i]);
        free(tables->handle_at);
        tables->handle_at = NULL;
}

struct handle *handles_create(struct tables *tables, const struct caller *caller, int open_flags,
                              uint64_t unique)
{
        struct handle_record *record = slab_take(&tables->handles);

        if (!record)
                return NULL;
        record->serial = ++tables->handles.header->words[0];
        record->open_flags = open_flags;
        record->fd = -1;
        record->uid = caller->uid;
        record->gid = caller->gid;
        record->tid = caller->tid;
        record->unique = unique;

        struct handle *handle = wrap(tables, record);
        if (handle)
                record_publish(&record->record);
        else
                slab_give(&tables->handles, record);
        return handle;
}

void handle_free(struct tables *tables, struct handle *handle)
{
        tables->handle_at[slab_index(&tables->handles, handle->record)] = NULL;
        slab_give(&tables->handles, handle->record);
        free(handle);
}

uint64_t handle_id(struct tables *tables, const struct handle *handle)
{
        return (uint64_t)handle->record->serial << 32 |
               slab_index(&tables->handles, handle->record);
}

struct handle *handles_find(struct tables *tables, uint64_t id)
{
        struct handle_record *record = slab_find(&tables->handles, (uint32_t)id);

        if (!record || record->serial != id >> 32 || record->state != HANDLE_OPEN)
                return NULL;
        return tables->handle_at[(uint32_t)id];
}

struct handle *handles_step(struct tables *tables, uint32_t *index)
{
        return slab_step(&tables->handles, index) ? tables->handle_at[*index] : NULL;
}

struct handle *handles_find_request(struct tables *tables, uint64_t unique)
{
        uint32_t index = 0;

        for (struct handle *handle; (handle = handles_step(tables, &index));)
                if (handle->node && handle->record->unique == unique)
                        return handle;
        return NULL;
}

void handle_place(struct tables *tables, struct handle *handle, struct node *node,
                  enum handle_state state)
{
        handle->record->node = node_index(tables, node);
        atomic_store(&handle->record->state, state);
        handle->node = node;
        handle->next = node_first_handle(tables, node);
        if (handle->next)
                handle->next->previous = handle;
        node->first_handle = slab_index(&tables->handles, handle->record);
        if (handle_writes(handle))
                node->writers++;
        if (state == HANDLE_PARKED) {
                handle->parked_ns = clock_monotonic_ns();
                LIST_INSERT_HEAD(&tables->parked, handle, parked);
        }
}

void handle_unpark(struct handle *handle, uint64_t unique)
{
        LIST_REMOVE(handle, parked);
        handle->record->unique = unique;
        atomic_store(&handle->record->state, HANDLE_OPEN);
}

bool handle_take_off(struct tables *tables, struct handle *handle)
{
        struct node *node = handle->node;

        if (handle->record->state == HANDLE_PARKED)
                LIST_REMOVE(handle, parked);
        atomic_store(&handle->record->state, HANDLE_CLOSING);
        if (handle->next)
                handle->next->previous = handle->previous;
        if (handle->previous)
                handle->previous->next = handle->next;
        else
                node->first_handle =
                        handle->next ? slab_index(&tables->handles, handle->next->record) : 0;
        handle->node = NULL;
        handle->next = handle->previous = NULL;
        if (handle_writes(handle))
                node->writers--;
        if (handle->has_modified)
                moves_note_write(tables, handle->record->status.st_ino);

        bool last = !node->first_handle;
        if (last) {
                node->flags &= ~(uint32_t)NODE_MIRRORED;
                node->mirror_stamp = 0;
        }
        node_collect(tables, node);
        return last;
}

void handle_confirm_pages(struct tables *tables, struct handle *handle)
{
        const struct handle_record *record = handle->record;

        if (!handle->node || (record->flags & (HANDLE_SETTLED | HANDLE_KEEP_CACHE |
                                               HANDLE_BYPASS)) != HANDLE_SETTLED)
                return;

        struct version opened = version_of(&record->status);
        struct version told = node_version(tables, handle->node);
        told.inode = opened.inode; /* They differ only for the root, whose file records none. */
        if (version_equal(&opened, &told) && !handle->node->writers)
                handle->node->flags |= NODE_PAGES_VALID;
}
