/* Open files and folders: a record that outlives the worker, and what this worker adds to it. */
#pragma once

#include <fcntl.h>

#include "cache/copies.h"
#include "cache/metadata.h"
#include "tables.h"

struct folder_cursor;
struct lock_holder;

/* The tables' mutex guards it, once it is on a node. */
struct handle {
        struct handle_record *record;
        unsigned references;
        pthread_cond_t *left_alone; /* RELEASE waits on it until its reference is the only one. */
        struct node *node;          /* NULL before it is placed and after it is taken off */
        struct handle *next, *previous;
        LIST_ENTRY(handle) parked;
        int64_t parked_ns;

        struct caller opener; /* Does not change once it is placed. */
        struct source_file *file;
        struct copy *copy;
        bool lent;
        int64_t next_attach_ns; /* when to ask for a copy again */
        struct read_stream stream;

        int64_t status_expiry_ns; /* The record's status may be given out until then, */
        uint64_t status_changes;  /* if the mount's count of changes is still this. */

        struct metadata_change change; /* open while it is a writer */
        bool changing;
        bool has_modified;
        _Atomic uint64_t begun_writes;
        _Atomic(struct keeping *) keeping; /* for --on-write */

        struct lock_holder *lock_holders;
        struct folder_cursor *cursor;
};

/* Puts the recorded handles back on their nodes, with no source file or copy yet. Those that were
 * being opened or closed come back on no node. */
int handles_adopt(struct tables *tables);
/* Frees this worker's part of all that are left. */
void handles_clear(struct tables *tables);

/* Comes with one reference. NULL without room. */
struct handle *handles_create(struct tables *tables, const struct caller *caller, int open_flags,
                              uint64_t unique);
void handle_free(struct tables *tables, struct handle *handle);
/* The open handle with this id, or NULL. */
struct handle *handles_find(struct tables *tables, uint64_t id);
/* The one that this request made, or NULL. Looks at them all. */
struct handle *handles_find_request(struct tables *tables, uint64_t unique);
/* Every handle, starting from an index of 0. */
struct handle *handles_step(struct tables *tables, uint32_t *index);
uint64_t handle_id(struct tables *tables, const struct handle *handle);

/* state is HANDLE_OPEN or HANDLE_PARKED. */
void handle_place(struct tables *tables, struct handle *handle, struct node *node,
                  enum handle_state state);
void handle_unpark(struct handle *handle, uint64_t unique);
/* Returns whether it was its node's last. */
bool handle_take_off(struct tables *tables, struct handle *handle);

/* The kernel has used the handle, so it has dropped the node's older pages, if it was told to. */
void handle_confirm_pages(struct tables *tables, struct handle *handle);

static inline bool handle_writes(const struct handle *handle)
{
        return (handle->record->open_flags & O_ACCMODE) != O_RDONLY;
}

/* The highest backing id that a worker has noted. */
static inline uint32_t *handles_last_backing_id(struct tables *tables)
{
        return &tables->handles.header->words[1];
}
