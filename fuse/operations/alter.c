/* Changing a file's attributes, size and xattrs. */
#include <string.h>
#include <sys/xattr.h>

#include "attributes.h"
#include "cache/source_change.h"
#include "change.h"
#include "modification.h"
#include "notify.h"
#include "operations.h"
#include "origin.h"
#include "release.h"
#include "route.h"

#define SET_TIMES (FUSE_SET_ATTR_ATIME | FUSE_SET_ATTR_MTIME)
#define ALL_MAY_SEARCH (S_IXUSR | S_IXGRP | S_IXOTH)

struct alteration {
        int (*apply)(struct call *call, struct source_target target,
                     const struct alteration *alteration);
        const struct stat *status;
        int fields;
        const char *name; /* of an xattr */
        const char *value;
        size_t size;
        int flags;
};

/* An open file is changed through its descriptor: its name may be gone, or another's. */
static int find_descriptor(struct call *call, struct source_file **file)
{
        if (call->file->type != S_IFREG)
                return 0;
        if (call->handle)
                return origin_get(call->filesystem, call->handle, false, file);

        struct handle *handle = origin_pick_handle(call->filesystem, call->node);
        int r = handle ? origin_get(call->filesystem, handle, false, file) : 0;
        release_reference(call->filesystem, handle);
        return r == -EBADF ? 0 : r; /* It was closed meanwhile. */
}

/* Whether a closed folder keeps the caller from every name of the file. */
static bool is_out_of_reach(struct call *call)
{
        struct route route;
        struct stat status;

        int r = route_begin(&route, call->filesystem, call->file, NULL);
        if (r < 0)
                return false;
        do
                r = source_stat(call->filesystem->source, &call->caller,
                                (struct source_target){.path = route.path}, &status);
        while (route_retry(&route, r));
        return r == -EACCES;
}

static int alter(struct call *call, const struct alteration *alteration)
{
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        struct change change;
        struct route route;

        int r = find_descriptor(call, &file);
        if (r == 0 && !file)
                r = change_check_possible(call);
        if (r < 0)
                return r;
        if (file && !call->handle && !origin_is_callers(call) && is_out_of_reach(call))
                return -EACCES;
        r = route_begin(&route, call->filesystem, call->file, NULL);
        if (r < 0 && !file)
                return r;

        bool named = r == 0 && !(file && route.dead);
        do {
                const char *path = named ? route.path : NULL;

                change_begin(&change, call, call->file, path, METADATA_ATTRIBUTES);
                r = alteration->apply(call, (struct source_target){path, file}, alteration);
                change_end(&change, r, path);
        } while (!file && route_retry(&route, r));
        return r;
}

static struct timespec time_to_set(int fields, int given, int now, struct timespec time)
{
        if (fields & now)
                return (struct timespec){.tv_nsec = UTIME_NOW};
        return fields & given ? time : (struct timespec){.tv_nsec = UTIME_OMIT};
}

static int set_times(struct call *call, struct source_target target, const struct stat *status,
                     int fields)
{
        struct timespec times[] = {
                time_to_set(fields, FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, status->st_atim),
                time_to_set(fields, FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, status->st_mtim),
        };

        return source_set_times(call->filesystem->source, &call->caller, target, times);
}

static int truncate_file(struct call *call, struct source_target target, uint64_t size_bytes)
{
        AUTO_SOURCE_FILE struct source_file *own = NULL;
        int r = 0;

        /* Someone else's descriptor would lend the caller its right to write. */
        if (target.file && !call->handle) {
                r = source_file_reopen(target.file, &call->caller, O_WRONLY, &own);
                target.file = own;
        }
        return r < 0 ? r
                     : source_truncate(call->filesystem->source, &call->caller, target, size_bytes);
}

static void count_writer(struct call *call, bool begins)
{
        AUTO_LOCK_TABLES(call->filesystem);
        if (begins) {
                call->node->writers++;
        } else {
                call->node->writers--;
                moves_note_write(call->tables, call->file->inode);
        }
}

static bool seems_allowed(struct call *call, struct source_target target, const struct stat *status,
                          int fields)
{
        if (call->handle && handle_writes(call->handle))
                return true;
        if (!(fields & FUSE_SET_ATTR_SIZE)) {
                if (call->caller.uid == 0 || call->caller.uid == status->st_uid)
                        return true;
                if (!(fields & FUSE_SET_ATTR_MTIME_NOW))
                        return false;
        }
        return source_access(call->filesystem->source, &call->caller, target, W_OK) != -EACCES;
}

/* A new mtime is a new version as much as a new size is. */
static int set_size_and_times(struct call *call, struct source_target target,
                              const struct stat *status, int fields)
{
        struct stat before;

        int r = source_stat(call->filesystem->source, &call->caller, target, &before);
        if (r < 0)
                return r;
        if (before.st_ino != call->file->inode)
                return -ESTALE;

        /* A call that the source refuses must not cost the file its copy, or anyone could evict
         * anything. The source still has the last word. */
        bool expected = seems_allowed(call, target, &before, fields);

        count_writer(call, true);
        if (expected)
                modification_prepare(call, &before);
        if (fields & FUSE_SET_ATTR_SIZE)
                r = truncate_file(call, target, (uint64_t)status->st_size);
        else
                r = set_times(call, target, status, fields);
        if (r == 0 && !expected)
                modification_prepare(call, &before);
        if (r == 0 && (fields & FUSE_SET_ATTR_SIZE)) {
                modification_spread(
                        call, &(struct modification){.resized = true,
                                                     .size_bytes = (uint64_t)status->st_size});
                if (fields & SET_TIMES)
                        r = set_times(call, target, status, fields);
        }
        modification_finish(call);
        count_writer(call, false);
        return r;
}

static int apply_attributes(struct call *call, struct source_target target,
                            const struct alteration *alteration)
{
        struct source *source = call->filesystem->source;
        const struct stat *status = alteration->status;
        int fields = alteration->fields;
        int r = 0;

        /* A truncate sets the time by itself, and setting it apart needs the owner. */
        if ((fields & FUSE_SET_ATTR_SIZE) && (fields & FUSE_SET_ATTR_MTIME_NOW))
                fields &= ~SET_TIMES;
        if (fields & (FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID))
                r = source_chown(source, &call->caller, target,
                                 fields & FUSE_SET_ATTR_UID ? status->st_uid : (uid_t)-1,
                                 fields & FUSE_SET_ATTR_GID ? status->st_gid : (gid_t)-1);
        if (r == 0 && (fields & FUSE_SET_ATTR_MODE))
                r = source_chmod(source, &call->caller, target, status->st_mode & ALLPERMS);
        if (r < 0)
                return r;
        if (call->file->type == S_IFREG && (fields & (FUSE_SET_ATTR_SIZE | FUSE_SET_ATTR_MTIME)))
                return set_size_and_times(call, target, status, fields);
        return fields & SET_TIMES ? set_times(call, target, status, fields) : 0;
}

static int set_attributes(struct call *call, const struct stat *status, int fields)
{
        int r = alter(call, &(struct alteration){
                                    .apply = apply_attributes, .status = status, .fields = fields});

        if (r < 0)
                return r;
        if (call->file->type == S_IFDIR && (fields & FUSE_SET_ATTR_MODE) &&
            (status->st_mode & ALL_MAY_SEARCH) != ALL_MAY_SEARCH)
                notify_hide_names(call->filesystem, call->file);
        return attributes_answer(call);
}

static void on_setattr(fuse_req_t request, fuse_ino_t id, struct stat *status, int fields,
                       struct fuse_file_info *info)
{
        struct call call;

        if (call_enter(&call, request, id, info))
                call_leave(&call, set_attributes(&call, status, fields));
}

/* Whether the xattr was there before this request first ran. */
static bool existed(struct call *call, struct source_target target, const char *name)
{
        uint64_t note[REQUEST_NOTE_WORDS] = {0};

        if (!request_is_replayed() || !request_note_read(note)) {
                note[0] = source_getxattr(call->filesystem->source, &call->caller, target, name,
                                          NULL, 0) >= 0;
                request_note_write(note);
        }
        return note[0];
}

static int apply_setxattr(struct call *call, struct source_target target,
                          const struct alteration *alteration)
{
        bool was_free =
                (alteration->flags & XATTR_CREATE) && !existed(call, target, alteration->name);
        int r = source_setxattr(call->filesystem->source, &call->caller, target, alteration->name,
                                alteration->value, alteration->size, alteration->flags);

        return r == -EEXIST && was_free && request_is_replayed() ? 0 : r;
}

static int apply_removexattr(struct call *call, struct source_target target,
                             const struct alteration *alteration)
{
        bool was_there = existed(call, target, alteration->name);
        int r = source_removexattr(call->filesystem->source, &call->caller, target,
                                   alteration->name);

        return r == -ENODATA && was_there && request_is_replayed() ? 0 : r;
}

static void alter_xattr(fuse_req_t request, fuse_ino_t id, const struct alteration *alteration)
{
        static const char acl_prefix[] = "system.";
        struct call call;

        if (!call_enter(&call, request, id, NULL))
                return;

        int r = alter(&call, alteration);
        if (r == 0) {
                /* An ACL changes the mode, and who may search. */
                notify_attributes(call.filesystem, id);
                if (call.file->type == S_IFDIR &&
                    strncmp(alteration->name, acl_prefix, sizeof(acl_prefix) - 1) == 0)
                        notify_hide_names(call.filesystem, call.file);
        }
        call_leave(&call, r);
}

static void on_setxattr(fuse_req_t request, fuse_ino_t id, const char *name, const char *value,
                        size_t size, int flags)
{
        alter_xattr(request, id,
                    &(struct alteration){.apply = apply_setxattr,
                                         .name = name,
                                         .value = value,
                                         .size = size,
                                         .flags = flags});
}

static void on_removexattr(fuse_req_t request, fuse_ino_t id, const char *name)
{
        alter_xattr(request, id, &(struct alteration){.apply = apply_removexattr, .name = name});
}

void alter_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->setattr = on_setattr;
        operations->setxattr = on_setxattr;
        operations->removexattr = on_removexattr;
}
