/* Whatever the mode, an answer of the source is held against the records, so that a later trusting
 * mount does not serve what this one knew to be wrong. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "request.h"

/* Each removal costs a sync, so beyond this many the folder's whole tree goes at once. */
#define MAX_SINGLE_REMOVALS 256

static bool forget(struct request *request, const char *path, enum metadata_scope scope)
{
        kept_forget(request->metadata, path, scope);
        return true;
}

static bool parent_disagrees(struct request *request, const char *path, bool exists)
{
        const char *name = path_name(path);
        char parent[PATH_BYTES];

        if (!*name)
                return false;
        path_parent(parent, path);

        AUTO_RECORD struct record *listing = kept_get(request, parent, NAME_LISTING);
        return listing && record_lists(listing, name, strlen(name)) != exists;
}

bool contradiction_in_status(struct request *request, const char *path, const struct record *old,
                             const struct stat *status)
{
        if (!old)
                return parent_disagrees(request, path, status) &&
                       forget(request, path, METADATA_TREE);
        if (record_is_absence(old))
                return status && forget(request, path, METADATA_NAME);

        const struct record_head *head = &old->head;
        if (!status || head->inode != status->st_ino || (head->mode ^ status->st_mode) & S_IFMT)
                return forget(request, path, METADATA_TREE);
        return !record_matches(old, status) && forget(request, path, METADATA_ATTRIBUTES);
}

struct comparison {
        const struct record *index; /* Without one, the first child gives -ENODATA. */
        struct listing gone;
        unsigned gone_count;
};

static int compare_child(void *context, const char *name, size_t length)
{
        struct comparison *comparison = context;
        char text[PATH_BYTES];

        if (!comparison->index)
                return -ENODATA;
        if (record_lists(comparison->index, name, length))
                return 0;
        if (++comparison->gone_count > MAX_SINGLE_REMOVALS)
                return -E2BIG;
        *(char *)mempcpy(text, name, length) = '\0';
        return listing_add(&comparison->gone, &(struct listing_entry){.name = text});
}

static int compare_children(struct request *request, struct comparison *comparison)
{
        struct metadata *metadata = request->metadata;
        int result = names_children(metadata->names, request->path, compare_child, comparison);

        if (result == -ENODATA || result == -E2BIG)
                return result;

        AUTO_LOCK(&metadata->lock);
        return memory_children(&metadata->memory, request->path, compare_child, comparison);
}

static bool forget_unlisted(struct request *request, const struct listing *listing,
                            const struct stat *status)
{
        struct comparison comparison = {0};
        struct listing_entry entry;
        char path[PATH_BYTES];

        /* Mostly no child is recorded, and the index is not needed. */
        if (compare_children(request, &comparison) == 0)
                return false;

        AUTO_RECORD struct record *index = record_of_listing(status, listing, 0);
        comparison.index = index;
        int result = compare_children(request, &comparison);
        AUTO_LISTING struct listing gone = comparison.gone;
        if (result < 0)
                return forget(request, request->path, METADATA_TREE);
        for (size_t position = 0; listing_next(&gone, &position, &entry);)
                if (path_join(path, request->path, entry.name) == 0)
                        forget(request, path, METADATA_TREE);
        return comparison.gone_count > 0;
}

bool contradiction_in_listing(struct request *request, const struct listing *listing,
                              const struct stat *status)
{
        AUTO_RECORD struct record *folder = kept_get(request, request->path, NAME_SELF);
        bool found = contradiction_in_status(request, request->path, folder, status);
        AUTO_RECORD struct record *old = kept_get(request, request->path, NAME_LISTING);

        if (old && (old->body_bytes != listing->length ||
                    (listing->length && memcmp(old->body, listing->bytes, listing->length) != 0)))
                found = forget(request, request->path, METADATA_ATTRIBUTES);
        return forget_unlisted(request, listing, status) || found;
}
