/* The source itself, and the calls that only look at names and attributes. */
#include "cache/source.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "call.h"
#include "resolve.h"

#define LISTING_BATCH_BYTES (128 * KIB)

int source_create(const char *path, const struct source_identity *identity,
                  struct counters *counters, struct source **source)
{
        struct source *made = calloc(1, sizeof(*made));

        if (!made)
                return -ENOMEM;
        made->counters = counters;

        int result = identity_read(&made->identity);
        if (result == 0)
                result = anchor_create(path, identity, &made->anchor);
        if (result < 0) {
                source_destroy(made);
                return result;
        }
        *source = made;
        return 0;
}

void source_destroy(struct source *source)
{
        if (!source)
                return;
        anchor_destroy(source->anchor);
        identity_clear(&source->identity);
        free(source);
}

enum source_state source_state(struct source *source)
{
        if (anchor_is_absent(source->anchor))
                return SOURCE_DOWN;
        return watch_state(&source->watch, clock_monotonic_ns());
}

int source_check_mounted(struct source *source)
{
        return anchor_check_presence(source->anchor);
}

int source_stat(struct source *source, struct caller *caller, struct source_target target,
                struct stat *status)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, caller, target);

        return result < 0 ? result : call_stat(&call, call.fd, status, NULL);
}

static int add_batch(struct listing *listing, const char *batch, size_t length, uint64_t tag)
{
        for (size_t position = 0; position < length;) {
                const struct dirent64 *found = (const void *)(batch + position);
                struct listing_entry entry = {found->d_ino ^ tag, found->d_type, found->d_name};

                position += found->d_reclen;
                if (strcmp(entry.name, ".") == 0 || strcmp(entry.name, "..") == 0)
                        continue;

                int result = listing_add(listing, &entry);
                if (result < 0)
                        return result;
        }
        return 0;
}

static int read_names(struct call *call, int fd, uint64_t tag, struct listing *listing)
{
        AUTO_FREE char *batch = malloc(LISTING_BATCH_BYTES);
        int result = batch ? 0 : -ENOMEM;

        while (result == 0) {
                ssize_t length = call_count(call, getdents64(fd, batch, LISTING_BATCH_BYTES));

                if (length <= 0)
                        return (int)length;
                result = add_batch(listing, batch, (size_t)length, tag);
        }
        return result;
}

int source_list(struct source *source, struct caller *caller, const char *path,
                struct listing *listing, struct stat *status)
{
        AUTO_CALL struct call call = {0};
        AUTO_LISTING struct listing names = {0};
        struct stat unwanted;
        uint64_t tag = 0;
        int result = call_begin(&call, source, caller);

        if (result < 0)
                return result;

        AUTO_CLOSE int fd = call_open(&call, path, O_RDONLY | O_DIRECTORY, 0);
        if (fd < 0)
                return fd;
        result = call_stat(&call, fd, status ? status : &unwanted, &tag);
        if (result == 0)
                result = read_names(&call, fd, tag, &names);
        if (result < 0)
                return result;
        *listing = names;
        names = (struct listing){0};
        return 0;
}

int source_readlink(struct source *source, struct caller *caller, const char *path, char *text,
                    size_t size)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, caller, (struct source_target){.path = path});

        if (result < 0)
                return result;

        ssize_t length = call_count(&call, readlinkat(call.fd, "", text, size));
        /* With an empty name, ENOENT is how the kernel says that this is no symlink. */
        if (length < 0)
                return length == -ENOENT ? -EINVAL : (int)length;
        if ((size_t)length >= size)
                return -ENAMETOOLONG;
        text[length] = '\0';
        return 0;
}

ssize_t source_getxattr(struct source *source, struct caller *caller, struct source_target target,
                        const char *name, void *value, size_t size)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, caller, target);

        if (result < 0)
                return result;
        return call_count(&call, getxattr(resolve_descriptor(call.fd).text, name, value, size));
}

ssize_t source_listxattr(struct source *source, struct caller *caller, struct source_target target,
                         char *names, size_t size)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, caller, target);

        if (result < 0)
                return result;
        return call_count(&call, listxattr(resolve_descriptor(call.fd).text, names, size));
}

int source_statfs(struct source *source, const char *path, struct statvfs *status)
{
        struct caller daemon = {.uid = source->identity.uid, .gid = source->identity.gid};
        AUTO_CALL struct call call = {0};
        int result = call_begin_on(&call, source, &daemon, (struct source_target){.path = path});

        return result < 0 ? result : call_status(&call, fstatvfs(call.fd, status));
}
