/* The second half of an open: its node, and its mode there. */
#include "base/log.h"
#include "opening.h"
#include "parking.h"

#define NEEDS_BACKING 1

struct open_reply opening_describe(struct tables *tables, const struct handle *handle)
{
        const struct handle_record *record = handle->record;

        return (struct open_reply){
                .handle = handle_id(tables, handle),
                .backing_id = record->backing_id,
                .keep_cache = record->flags & HANDLE_KEEP_CACHE,
                .direct_io = record->flags & HANDLE_DIRECT_IO,
                .no_flush = !handle_writes(handle),
        };
}

static void give_up_loan(struct opening *opening)
{
        opening->handle->lent = false;
        copy_return(opening->handle->copy);
        /* It is served by the daemon after all, which may need the source. */
        if (!opening->handle->file)
                opening->handle->file = take_pointer(&opening->unkept);
}

static void register_backing(struct opening *opening)
{
        struct filesystem *filesystem = opening->call->filesystem;
        const char *refusal = NULL;

        if (opening->lent_fd < 0)
                opening->lent_fd = copy_open_file(opening->handle->copy);

        int id = opening->lent_fd < 0 ? 0
                                      : session_backing_open(filesystem->session, opening->lent_fd);
        if (id > 0) {
                opening->backing_id = id;
                return;
        }
        give_up_loan(opening);
        if (id == -ELOOP)
                refusal = "the cache is on a stacked filesystem, such as overlayfs; put it on "
                          "ext4 or xfs";
        else if (id == -EPERM)
                refusal = "the daemon lacks CAP_SYS_ADMIN; mount as root";
        if (refusal && !atomic_exchange(&filesystem->passthrough_refusal, refusal))
                log_warning("reads go through the daemon: %s", refusal);
}

/* The file that was opened, with a hold. */
static struct file *find_file(struct opening *opening, enum placement placement)
{
        struct call *call = opening->call;
        const struct route *route = &opening->route;
        const struct stat *status = &opening->handle->record->status;

        if (placement == PLACE_NEW)
                return files_bind(call->tables, call->file, route->name, status, false);
        if (call->file->inode == status->st_ino)
                return file_hold(call->file);

        struct file *parent = slab_find(&call->tables->files, route->parent);
        if (!parent || parent->type != S_IFDIR)
                return NULL;
        return files_bind(call->tables, parent, path_name(route->path), status,
                          route->dead || route_was_overtaken(route));
}

static void choose_mode(struct opening *opening, struct node *node, bool shared_with_writer)
{
        struct handle *handle = opening->handle;
        struct handle_record *record = handle->record;
        struct tables *tables = opening->call->tables;

        opening->attributes_changed = node_observe(node, &record->status);
        if (!(record->flags & HANDLE_SETTLED) || shared_with_writer)
                node->flags &= ~(uint32_t)NODE_PAGES_VALID;
        record->fd = handle->file ? source_file_fd(handle->file) : -1;

        if (handle->lent) {
                uint32_t *last_id = handles_last_backing_id(tables);

                record->backing_id = node_backing_id(tables, node);
                if (!record->backing_id) {
                        record->backing_id = opening->backing_id;
                        *last_id = (uint32_t)opening->backing_id;
                        opening->backing_id = 0;
                }
        } else if (shared_with_writer) {
                record->flags |= HANDLE_BYPASS;
                /* Nothing reads through it, and an append then arrives in one piece. */
                if ((record->open_flags & O_ACCMODE) == O_WRONLY)
                        record->flags |= HANDLE_DIRECT_IO;
        } else if (node->flags & NODE_PAGES_VALID) {
                record->flags |= HANDLE_KEEP_CACHE;
        }
}

static int place_on(struct opening *opening, struct node *node, enum placement placement)
{
        struct call *call = opening->call;
        struct tables *tables = call->tables;
        struct handle *handle = opening->handle;
        int backing_id = node_backing_id(tables, node);
        bool parked = placement == PLACE_OR_PARK && node != call->node;

        if (backing_id && !(handle->lent && node_first_handle(tables, node)->record->copy_id ==
                                                    handle->record->copy_id))
                return -ESTALE;
        if (handle->lent && !backing_id) {
                if (node->first_handle || node->writers)
                        return -EBUSY;
                if (!opening->backing_id)
                        return NEEDS_BACKING;
        }

        choose_mode(opening, node, handle_writes(handle) || node->writers);
        if (parked)
                parking_note(handle, node_index(tables, call->node), opening->route.parent,
                             path_name(opening->route.path));
        handle_place(tables, handle, node, parked ? HANDLE_PARKED : HANDLE_OPEN);
        opening->node = node;
        opening->reply = opening_describe(tables, handle);
        if (parked) {
                opening->handle = NULL;
                parking_watch(call->filesystem);
        }
        return 0;
}

static int try_to_place(struct opening *opening, enum placement placement)
{
        struct call *call = opening->call;
        struct tables *tables = call->tables;
        struct handle *handle = opening->handle;

        AUTO_LOCK_TABLES(call->filesystem);
        if (placement == PLACE_HERE)
                return place_on(opening, call->node, placement);
        if (placement == PLACE_OR_PARK) {
                /* With no source file it would be lost if its name has gone. */
                if (!handle->file && route_was_overtaken(&opening->route)) {
                        if (!opening->unkept)
                                return -EAGAIN;
                        handle->file = take_pointer(&opening->unkept);
                }
                if (!handle_writes(handle) &&
                    moves_write_overtook(tables, handle->record->status.st_ino,
                                         opening->route.clock))
                        return -EAGAIN;
        }

        struct file *file = find_file(opening, placement);
        struct node *node = file ? nodes_for_open(tables, file, handle) : NULL;
        int r = node ? place_on(opening, node, placement) : -ENFILE;
        if (node)
                node_collect(tables, node);
        file_release(tables, file);
        return r;
}

static void add(struct cache *cache, const struct usage_account *account, enum counter counter,
                uint64_t amount)
{
        usage_add(cache->usage, account, counter, amount);
        counter_add(cache->counters, counter, amount);
}

static void count(struct opening *opening, const struct usage_account *account, uint64_t size_bytes)
{
        static const enum counter by_presence[] = {
                [COPY_ABSENT] = COUNTER_OPEN_MISSES,
                [COPY_PARTIAL] = COUNTER_OPEN_PARTIALS,
                [COPY_WHOLE] = COUNTER_OPEN_HITS,
        };
        struct cache *cache = opening->call->filesystem->cache;

        add(cache, account, by_presence[opening->presence], 1);
        if (opening->reply.backing_id) {
                add(cache, account, COUNTER_PASSTHROUGH_OPENS, 1);
                add(cache, account, COUNTER_PASSTHROUGH_BYTES, size_bytes);
        }
}

int opening_place(struct opening *opening, enum placement placement)
{
        struct handle_record *record = opening->handle->record;
        struct call *call = opening->call;
        struct usage_account account = {0};
        bool reads = (record->open_flags & O_ACCMODE) != O_WRONLY;
        uint64_t size_bytes = (uint64_t)record->status.st_size;
        int r = 0;

        if (reads)
                account = usage_attribute(call->filesystem->cache, &call->caller,
                                          opening->route.path);
        record->account = account;
        while ((r = try_to_place(opening, placement)) == NEEDS_BACKING || r == -EBUSY) {
                if (r == NEEDS_BACKING)
                        register_backing(opening);
                else
                        give_up_loan(opening);
        }
        if (r == 0 && reads && placement != PLACE_NEW)
                count(opening, &account, size_bytes);
        return r;
}
