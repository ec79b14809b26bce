#include "lookup.h"

#include "notify.h"
#include "operations.h"
#include "parking.h"
#include "vanished.h"

static bool is_channel(const struct stat *status)
{
        return S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode);
}

/* The kernel opens a FIFO and connects to a socket without asking us, in either direction. So a
 * caller who lacks any of those rights gets a node of their own, with nobody at its other end. */
static bool is_kept_apart(struct call *call, const char *path, const struct stat *status)
{
        return is_channel(status) && status->st_uid != call->caller.uid && call->caller.uid != 0 &&
               metadata_access(call->filesystem->metadata, &call->caller, path,
                               S_ISFIFO(status->st_mode) ? R_OK | W_OK : W_OK, NULL) < 0;
}

void lookup_describe(struct call *call, struct node *node, const struct attributes *attributes,
                     struct fuse_entry_param *entry)
{
        const struct stat *status = &attributes->status;
        /* Hard links share a node, and only a lookup tells us which of them is being opened. */
        bool ambiguous = !S_ISDIR(status->st_mode) && status->st_nlink > 1 && !attributes->trusted;

        node->lookups++;
        *entry = (struct fuse_entry_param){
                .ino = node_index(call->tables, node),
                .attr = *status,
                .attr_timeout = timeout_seconds(attributes->valid_ns),
        };
        if (attributes->public_name && !ambiguous && !is_channel(status)) {
                entry->entry_timeout = entry->attr_timeout;
                call->file->flags |= FILE_PUBLIC_NAMES;
        }
}

static bool describe_parked(struct call *call, const char *name, struct fuse_entry_param *entry)
{
        AUTO_LOCK_TABLES(call->filesystem);
        struct handle *handle = parking_find_name(call, name);

        /* With no time to live, since the name may have moved on already. */
        if (handle)
                lookup_describe(call, handle->node,
                                &(struct attributes){.status = handle->record->status}, entry);
        return handle != NULL;
}

static int enter(struct call *call, const struct route *route, uint64_t hidings,
                 struct attributes *attributes, struct fuse_entry_param *entry)
{
        struct tables *tables = call->tables;
        bool apart = is_kept_apart(call, route->path, &attributes->status);

        AUTO_LOCK_TABLES(call->filesystem);
        if (route_was_overtaken(route))
                return -ESTALE;
        /* The folder may have been closed to others since its mode was looked at. */
        if (call->filesystem->hidings_begun != hidings)
                attributes->public_name = false;

        struct file *file = files_bind(tables, call->file, route->name, &attributes->status, false);
        struct node *node = NULL;
        if (file)
                node = apart ? nodes_apart(tables, file, &attributes->status)
                             : nodes_for_lookup(tables, file, &attributes->status);
        if (node)
                lookup_describe(call, node, attributes, entry);
        file_release(tables, file);
        return node ? 0 : -ENFILE;
}

static void note_absence(struct call *call, const struct route *route)
{
        AUTO_LOCK_TABLES(call->filesystem);
        struct file *file = files_find_name(call->tables, call->file, route->name);

        if (file && !route_was_overtaken(route))
                file_unlink(call->tables, file, call->file, route->name);
}

int lookup_entry(struct call *call, const char *name, struct fuse_entry_param *entry)
{
        struct filesystem *filesystem = call->filesystem;
        struct attributes attributes;
        struct route route;

        int r = route_begin(&route, filesystem, call->file, name);
        if (r < 0)
                return r;
        do {
                uint64_t hidings = filesystem->hidings_begun;

                r = metadata_stat(filesystem->metadata, &call->caller, route.path, 0, &attributes);
                if (r == 0)
                        r = enter(call, &route, hidings, &attributes, entry);
                else if (r == -ENOENT)
                        note_absence(call, &route);
        } while (route_retry(&route, r));
        return r;
}

void lookup_undo(struct filesystem *filesystem, fuse_ino_t id)
{
        AUTO_LOCK_TABLES(filesystem);
        struct node *node = slab_find(&filesystem->tables.nodes, id);

        if (node)
                node_forget(&filesystem->tables, node, 1);
}

int lookup_answer(struct call *call, const char *name)
{
        struct fuse_entry_param entry = {0};

        if (!describe_parked(call, name, &entry)) {
                int r = lookup_entry(call, name, &entry);
                if (r < 0)
                        return r;
                if (S_ISREG(entry.attr.st_mode) && vanished_awaits_create(call)) {
                        lookup_undo(call->filesystem, entry.ino);
                        return -ENOENT;
                }
        }
        if (S_ISDIR(entry.attr.st_mode))
                notify_await_hiding(call->filesystem);
        if (fuse_reply_entry(call->request, &entry) < 0)
                lookup_undo(call->filesystem, entry.ino);
        return ANSWERED;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
        struct call call;

        if (call_enter(&call, request, parent, NULL))
                call_leave(&call, lookup_answer(&call, name));
}

static void on_forget_many(fuse_req_t request, size_t count, struct fuse_forget_data *forgets)
{
        struct filesystem *filesystem = fuse_req_userdata(request);

        for (size_t i = 0; i < count; i++) {
                AUTO_LOCK_TABLES(filesystem);
                struct node *node = slab_find(&filesystem->tables.nodes, forgets[i].ino);

                if (node)
                        node_forget(&filesystem->tables, node, forgets[i].nlookup);
        }
        fuse_reply_none(request);
}

static void on_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups)
{
        on_forget_many(request, 1, &(struct fuse_forget_data){.ino = id, .nlookup = lookups});
}

void lookup_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->lookup = on_lookup;
        operations->forget = on_forget;
        operations->forget_multi = on_forget_many;
}
