/* An offset in a folder counts the entries of the listing that its handle took at offset 0. The
 * listing is saved in a memfd, so that the count means the same to the next worker even if entries
 * have gone meanwhile, as they do under rm -r. */
#include "folders.h"

#include <dirent.h>
#include <sys/mman.h>

#include "lookup.h"
#include "operations.h"
#include "release.h"

#define DOT_ENTRIES 2
#define MIN_ENTRY_BYTES 152 /* of an entry with attributes */
#define MIN_BARE_ENTRY_BYTES 32

struct folder_cursor {
        pthread_mutex_t mutex; /* A killed caller's request may still be running. */
        int fd;
        bool listed;
        struct listing listing;
        off_t offset; /* of the entry at this position */
        size_t position;
};

struct batch {
        bool with_attributes;
        size_t room;
        struct lookup_item *items;
        size_t count;
        size_t dot_count; /* These come first. */
};

struct folder_cursor *folder_cursor_create(int fd)
{
        struct folder_cursor *cursor = calloc(1, sizeof(*cursor));

        if (cursor) {
                pthread_mutex_init(&cursor->mutex, NULL);
                cursor->fd = fd;
        }
        return cursor;
}

void folder_cursor_free(struct folder_cursor *cursor)
{
        if (!cursor)
                return;
        if (cursor->fd >= 0)
                close(cursor->fd);
        listing_clear(&cursor->listing);
        pthread_mutex_destroy(&cursor->mutex);
        free(cursor);
}

/* Without it, a restart in the middle of this listing takes a new one. */
static void save(struct call *call, struct folder_cursor *cursor)
{
        const struct listing *listing = &cursor->listing;
        int old = cursor->fd;

        cursor->fd = memfd_create("emberfs-listing", 0);
        if (cursor->fd >= 0 &&
            write(cursor->fd, listing->bytes, listing->length) != (ssize_t)listing->length)
                close(take_fd(&cursor->fd));

        pthread_mutex_lock(&call->tables->mutex);
        call->handle->record->fd = cursor->fd;
        pthread_mutex_unlock(&call->tables->mutex);
        if (old >= 0)
                close(old);
}

static int restore(struct folder_cursor *cursor)
{
        off_t length = lseek(cursor->fd, 0, SEEK_END);
        AUTO_FREE char *bytes = length >= 0 ? malloc((size_t)length + 1) : NULL;

        if (!bytes || pread(cursor->fd, bytes, (size_t)length, 0) != length)
                return -ENOMEM;
        cursor->listing = (struct listing){take_pointer(&bytes), (size_t)length, (size_t)length};
        return 0;
}

static int take_listing(struct call *call, struct folder_cursor *cursor)
{
        struct route route;

        int r = route_begin(&route, call->filesystem, call->file, NULL);
        if (r < 0)
                return r == -ESTALE ? -ENOENT : r;
        do {
                listing_clear(&cursor->listing);
                r = metadata_list(call->filesystem->metadata, &call->caller, route.path, 0,
                                  &cursor->listing, NULL);
        } while (route_retry(&route, r));
        if (r == 0)
                save(call, cursor);
        return r;
}

static int seek(struct call *call, struct folder_cursor *cursor, off_t offset)
{
        struct listing_entry entry;

        if (offset == 0 || !cursor->listed) {
                int r = offset && cursor->fd >= 0 ? restore(cursor) : take_listing(call, cursor);

                cursor->listed = r == 0;
                cursor->offset = 0;
                cursor->position = 0;
                if (r < 0)
                        return r;
        }
        if (offset < cursor->offset) {
                cursor->offset = 0;
                cursor->position = 0;
        }
        while (cursor->offset < offset &&
               (cursor->offset < DOT_ENTRIES ||
                listing_next(&cursor->listing, &cursor->position, &entry)))
                cursor->offset++;
        return 0;
}

static struct listing_entry dot_entry(struct call *call, off_t offset)
{
        AUTO_LOCK_TABLES(call->filesystem);
        struct link *link = offset ? file_nth_link(call->tables, call->file, 0) : NULL;
        uint64_t inode = (link ? file_at(call->tables, link->parent) : call->file)->inode;

        /* glibc skips an entry with an inode of 0, which is what the root's record has. */
        return (struct listing_entry){inode ? inode : ROOT_INDEX, DT_DIR, offset ? ".." : "."};
}

static size_t encode(struct call *call, const struct batch *batch, const struct lookup_item *item,
                     char *place, size_t room, off_t next_offset)
{
        return batch->with_attributes
                       ? fuse_add_direntry_plus(call->request, place, room, item->name,
                                                &item->entry, next_offset)
                       : fuse_add_direntry(call->request, place, room, item->name,
                                           &item->entry.attr, next_offset);
}

/* Takes the entries that fit. */
static void choose(struct call *call, struct folder_cursor *cursor, struct batch *batch)
{
        for (size_t length = 0;; cursor->offset++) {
                size_t position = cursor->position;
                struct listing_entry entry;

                if (cursor->offset < DOT_ENTRIES)
                        entry = dot_entry(call, cursor->offset);
                else if (!listing_next(&cursor->listing, &position, &entry))
                        return;

                struct lookup_item item = {
                        entry.name,
                        {.attr = {.st_ino = entry.inode, .st_mode = DTTOIF(entry.type)}}};
                length += encode(call, batch, &item, NULL, 0, 0);
                if (length > batch->room)
                        return;
                batch->items[batch->count++] = item;
                batch->dot_count += cursor->offset < DOT_ENTRIES;
                cursor->position = position;
        }
}

/* Where the kernel asks for attributes with every listing, it gets those that are at hand, which
 * spares a request for each name. Fetching the others could make a plain listing take minutes. */
static bool is_worth_looking_up(struct call *call, const struct batch *batch)
{
        struct route route;

        if (!settings_stand_still(call->filesystem->cache->settings) || batch->dot_count > 0)
                return true;
        return batch->count > 0 &&
               route_begin(&route, call->filesystem, call->file, batch->items[0].name) == 0 &&
               metadata_is_recorded(call->filesystem->metadata, &call->caller, route.path);
}

static int read_folder(struct call *call, size_t size, off_t offset, bool with_attributes)
{
        struct folder_cursor *cursor = call->handle->cursor;
        size_t most = size / (with_attributes ? MIN_ENTRY_BYTES : MIN_BARE_ENTRY_BYTES) + 1;
        AUTO_FREE char *bytes = malloc(size);
        AUTO_FREE struct lookup_item *items = reallocarray(NULL, most, sizeof(*items));
        struct batch batch = {.with_attributes = with_attributes, .room = size, .items = items};
        size_t length = 0;

        if (!bytes || !items || !cursor)
                return -ENOMEM;
        AUTO_LOCK(&cursor->mutex);
        int r = seek(call, cursor, offset);
        if (r < 0)
                return r;
        offset = cursor->offset;
        choose(call, cursor, &batch);
        /* A name that cannot be looked up is listed without attributes. */
        if (with_attributes && is_worth_looking_up(call, &batch))
                lookup_many(call, items + batch.dot_count, batch.count - batch.dot_count);
        for (size_t i = 0; i < batch.count; i++)
                length += encode(call, &batch, &items[i], bytes + length, size - length, ++offset);
        if (fuse_reply_buf(call->request, bytes, length) < 0)
                for (size_t i = 0; i < batch.count; i++)
                        if (items[i].entry.ino)
                                lookup_undo(call->filesystem, items[i].entry.ino);
        return ANSWERED;
}

static void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                       struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, read_folder(&call, size, offset, false));
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                           struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, read_folder(&call, size, offset, true));
}

static int check_readable(struct call *call, struct attributes *attributes)
{
        struct route route;

        int r = route_begin(&route, call->filesystem, call->file, NULL);
        if (r < 0)
                return r;
        do {
                r = metadata_access(call->filesystem->metadata, &call->caller, route.path, R_OK,
                                    attributes);
                if (r == 0 && !route_reached(&route, &attributes->status))
                        r = -ESTALE;
        } while (route_retry(&route, r));
        return r == -ENOENT ? -ESTALE : r;
}

static int place(struct call *call, const struct attributes *attributes, struct handle **placed,
                 struct fuse_file_info *info)
{
        struct tables *tables = call->tables;

        AUTO_LOCK_TABLES(call->filesystem);
        struct handle *handle =
                request_is_replayed() ? handles_find_request(tables, request_unique()) : NULL;
        if (!handle) {
                *placed = handle =
                        handles_create(tables, &call->caller, O_RDONLY, request_unique());
                if (!handle)
                        return -ENFILE;
                handle->cursor = folder_cursor_create(-1);
                if (!handle->cursor)
                        return -ENOMEM;
                handle->record->status = attributes->status;
                handle->record->flags = HANDLE_SETTLED;
                handle_place(tables, handle, call->node, HANDLE_OPEN);
        }
        *placed = handle;
        node_observe(call->node, &attributes->status);
        info->fh = handle_id(tables, handle);
        /* The kernel's copy of a listing could be continued from a newer one, with entries
         * skipped, if the folder could change through the mount. */
        info->cache_readdir = attributes->trusted && call->filesystem->cache->settings->read_only;
        info->keep_cache = info->cache_readdir && (call->node->flags & NODE_PAGES_VALID);
        return 0;
}

static int open_folder(struct call *call, struct fuse_file_info *info)
{
        struct attributes attributes;
        struct handle *handle = NULL;

        int r = check_readable(call, &attributes);
        if (r == 0)
                r = place(call, &attributes, &handle, info);
        if (handle && (r < 0 || fuse_reply_open(call->request, info) < 0))
                release_handle(call->filesystem, handle);
        return r < 0 ? r : ANSWERED;
}

static void on_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, NULL))
                call_leave(&call, open_folder(&call, info));
}

void folders_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->opendir = on_opendir;
        operations->readdir = on_readdir;
        operations->readdirplus = on_readdirplus;
}
