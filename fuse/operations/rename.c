/* Moving and removing names. */
#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "cache/cache.h"
#include "cache/governor.h"
#include "cache/source_change.h"
#include "change.h"
#include "notify.h"
#include "operations.h"
#include "origin.h"
#include "route.h"

/* A name, and the file that it had when the request came. */
struct side {
        struct route route;
        struct file *file; /* held; NULL if none is known */
};

struct renaming {
        struct call *call;
        struct side from, to; /* "to" has no route for a removal */
        unsigned flags;       /* of renameat2(), or of unlinkat() for a removal */
        bool is_removal;
        bool inherited; /* An earlier worker had begun it. */
};

/* The files go into the request's note, since by the time that it runs again the tables may show
 * any part of the move. The kernel holds their nodes until it has the answer. */
static void hold_files(struct renaming *renaming)
{
        struct tables *tables = renaming->call->tables;
        struct side *sides[] = {&renaming->from, &renaming->to};
        uint64_t note[REQUEST_NOTE_WORDS] = {0};

        renaming->inherited = request_is_replayed() && request_note_read(note);
        AUTO_LOCK_TABLES(renaming->call->filesystem);
        for (size_t i = 0; i < (renaming->is_removal ? 1U : 2U); i++) {
                struct route *route = &sides[i]->route;

                sides[i]->file = file_hold(
                        renaming->inherited ? slab_find(&tables->files, note[i])
                                            : files_find_name(tables, route->file, route->name));
                note[i] = sides[i]->file ? file_index(tables, sides[i]->file) : 0;
        }
        if (!renaming->inherited)
                request_note_write(note);
}

static bool is_done_already(struct renaming *renaming)
{
        struct call *call = renaming->call;
        struct side *from = &renaming->from;
        struct stat status;

        if (!renaming->inherited)
                return false;

        int r = source_stat(call->filesystem->source, &call->caller,
                            (struct source_target){.path = from->route.path}, &status);
        return r == -ENOENT || (r == 0 && from->file && status.st_ino != from->file->inode);
}

static enum metadata_scope scope_of(const struct side *side)
{
        return side->file && side->file->type != S_IFDIR ? METADATA_NAME : METADATA_TREE;
}

static int remove_on_source(struct renaming *renaming)
{
        struct call *call = renaming->call;
        struct side *side = &renaming->from;
        struct change change;

        int r = change_check_possible(call);
        if (r < 0)
                return r;
        change_begin(&change, call, side->file, side->route.path, scope_of(side));
        r = is_done_already(renaming) ? 0
                                      : source_remove(call->filesystem->source, &call->caller,
                                                      side->route.path, (int)renaming->flags);
        change_end(&change, r, NULL);
        return r;
}

struct arrival {
        struct task task;
        struct governor *governor;
        char path[];
};

static void review_arrival(struct task *task)
{
        AUTO_FREE struct arrival *arrival = CONTAINER_OF(task, struct arrival, task);

        governor_review_tree(arrival->governor, arrival->path);
}

/* Other rules and pins may hold under the new name. */
static void announce_arrival(struct filesystem *filesystem, const struct file *file,
                             const char *path)
{
        struct governor *governor = filesystem->cache->governor;

        if (!governor_has_policy(governor) ||
            (file && file->type != S_IFDIR && !copies_hold_inode(filesystem->copies, file->inode)))
                return;

        size_t bytes = strlen(path) + 1;
        struct arrival *arrival = malloc(sizeof(*arrival) + bytes);

        if (!arrival)
                return;
        *arrival = (struct arrival){{.run = review_arrival}, governor};
        memcpy(arrival->path, path, bytes);
        if (pool_submit(filesystem->closers, &arrival->task) < 0)
                free(arrival);
}

static int rename_on_source(struct renaming *renaming)
{
        struct call *call = renaming->call;
        struct side *from = &renaming->from, *to = &renaming->to;
        bool exchange = renaming->flags & RENAME_EXCHANGE;
        enum metadata_scope scope = MAX(scope_of(from), exchange ? scope_of(to) : METADATA_NAME);
        struct change moved, replaced;

        int r = change_check_possible(call);
        if (r < 0)
                return r;
        change_begin(&moved, call, from->file, from->route.path, scope);
        change_begin(&replaced, call, to->file, to->route.path, scope);
        r = is_done_already(renaming)
                    ? 0
                    : source_rename(call->filesystem->source, &call->caller, from->route.path,
                                    to->route.path, renaming->flags);
        change_end(&replaced, r, exchange ? from->route.path : NULL);
        change_end(&moved, r, to->route.path);
        if (r == 0 && scope == METADATA_TREE)
                copies_rename_tree(call->filesystem->copies, from->route.path, to->route.path,
                                   exchange);
        if (r == 0)
                announce_arrival(call->filesystem, from->file, to->route.path);
        if (r == 0 && exchange)
                announce_arrival(call->filesystem, to->file, from->route.path);
        return r;
}

/* Needs the mutex. A file that cannot be given its name for lack of room is looked up anew. */
static void give_name(struct tables *tables, struct side *old, struct side *new)
{
        if (!old->file)
                return;
        (void)file_link(tables, old->file, new->route.file, new->route.name);
        file_unlink(tables, old->file, old->route.file, old->route.name);
}

/* Needs the mutex. */
static void update_tables(struct renaming *renaming, struct side *loser)
{
        struct tables *tables = renaming->call->tables;

        if (!renaming->is_removal && renaming->from.file == renaming->to.file)
                return; /* two links of one file, for which rename() does nothing */
        if (loser && loser->file) {
                file_unlink(tables, loser->file, loser->route.file, loser->route.name);
                if (loser->file->type == S_IFDIR)
                        files_unlist(tables, loser->file->inode);
        }
        if (renaming->is_removal)
                return;
        give_name(tables, &renaming->from, &renaming->to);
        if (!loser)
                give_name(tables, &renaming->to, &renaming->from);
}

static int move_once(struct renaming *renaming)
{
        struct filesystem *filesystem = renaming->call->filesystem;
        struct side *loser = renaming->is_removal                ? &renaming->from
                             : renaming->flags & RENAME_EXCHANGE ? NULL
                                                                 : &renaming->to;
        struct move move = {.paths = {renaming->from.route.path,
                                      renaming->is_removal ? NULL : renaming->to.route.path}};

        pthread_mutex_lock(&filesystem->tables.mutex);
        move_begin(&filesystem->tables, &move);
        bool is_open =
                loser && loser->file && file_step_handle(&filesystem->tables, loser->file, NULL);
        pthread_mutex_unlock(&filesystem->tables.mutex);

        /* NFS keeps a file that we still hold under a hidden name, which blocks its folder's rmdir.
         * So a handle that its owner has closed must be gone first, and so must its read-ahead. */
        bool is_rmdir = renaming->is_removal && renaming->flags == AT_REMOVEDIR;
        if (is_open || is_rmdir)
                request_await_releases();
        if (is_rmdir)
                copies_await_retired_fetches(filesystem->copies);
        if (is_open && !renaming->inherited)
                origin_anchor(filesystem, loser->file);
        int r = renaming->is_removal ? remove_on_source(renaming) : rename_on_source(renaming);

        AUTO_LOCK_TABLES(filesystem);
        if (r == 0)
                update_tables(renaming, loser);
        move_end(&filesystem->tables, &move, r == 0, renaming->inherited);
        return r;
}

/* The kernel keeps a name for as long as it was told in the old folder. */
static void keep_private(struct call *call, struct side *side)
{
        struct attributes attributes;

        if (metadata_stat(call->filesystem->metadata, &call->caller, side->route.path, 0,
                          &attributes) < 0 ||
            !attributes.public_name) {
                notify_hide_name(call->filesystem, side->route.file, side->route.name);
                return;
        }
        AUTO_LOCK_TABLES(call->filesystem);
        side->route.file->flags |= FILE_PUBLIC_NAMES;
}

static int run(struct renaming *renaming)
{
        struct call *call = renaming->call;
        int r = 0;

        hold_files(renaming);
        do
                r = move_once(renaming);
        while (route_retry(&renaming->from.route, r) ||
               (!renaming->is_removal && route_retry(&renaming->to.route, r)));

        if (r == 0 && !renaming->is_removal &&
            renaming->from.route.file != renaming->to.route.file) {
                keep_private(call, &renaming->to);
                if (renaming->flags & RENAME_EXCHANGE)
                        keep_private(call, &renaming->from);
        }
        call_release_file(call, renaming->from.file);
        call_release_file(call, renaming->to.file);
        return r;
}

static void remove_name(fuse_req_t request, fuse_ino_t parent, const char *name, unsigned flags)
{
        struct call call;

        if (!call_enter(&call, request, parent, NULL))
                return;

        struct renaming renaming = {.call = &call, .flags = flags, .is_removal = true};
        int r = route_begin(&renaming.from.route, call.filesystem, call.file, name);
        call_leave(&call, r < 0 ? r : run(&renaming));
}

static void on_unlink(fuse_req_t request, fuse_ino_t parent, const char *name)
{
        remove_name(request, parent, name, 0);
}

static void on_rmdir(fuse_req_t request, fuse_ino_t parent, const char *name)
{
        remove_name(request, parent, name, AT_REMOVEDIR);
}

static void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
        struct call call;

        if (!call_enter(&call, request, parent, NULL))
                return;

        struct renaming renaming = {.call = &call, .flags = flags};
        struct file *folder = call_hold_file(&call, new_parent);
        int r = folder ? route_begin(&renaming.to.route, call.filesystem, folder, new_name)
                       : -ESTALE;
        if (r == 0)
                r = route_begin(&renaming.from.route, call.filesystem, call.file, name);
        if (r == 0)
                r = run(&renaming);
        call_release_file(&call, folder);
        call_leave(&call, r);
}

void rename_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->unlink = on_unlink;
        operations->rmdir = on_rmdir;
        operations->rename = on_rename;
}
