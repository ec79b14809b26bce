/* W1: a path's record is used only after the caller has passed every folder above it, by their
 *     records as they are now. So nothing beneath a folder depends on that folder's permission.
 * W2: a listing or an absence counts only while its folder's record has the state it was made in.
 */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "request.h"

static bool usable(struct request *request, const struct record *record)
{
        int64_t left_ns =
                record ? time_left_ns(request->trust_ns, record->head.recorded_ns, request->now_ns)
                       : 0;

        if (left_ns > 0)
                request->valid_ns = MIN(request->valid_ns, left_ns);
        return left_ns > 0;
}

static int keep_status(struct request *request, const char *path, const struct stat *status,
                       const struct record *old, struct record **record)
{
        /* It may be half written, or change again within the same ctime. */
        if (S_ISREG(status->st_mode) &&
            clock_timespec_ns(status->st_ctim) > request->now_ns - VERSION_SETTLE_NS)
                return ASK_SOURCE;

        AUTO_RECORD struct record *fresh = record_of_file(status, request->now_ns);
        if (fresh && old && record_matches(old, status))
                record_replace(&fresh, record_renewed(fresh, old));

        int result = kept_put(request, path, &fresh, old);
        if (result == 0)
                record_replace(record, take_pointer(&fresh));
        return result;
}

int walk_keep(struct request *request, struct record **record)
{
        AUTO_RECORD struct record *old = kept_get(request, request->path, NAME_SELF);

        return keep_status(request, request->path, &request->status, old, record);
}

static int fetch(struct request *request, const char *path, const struct record *folder,
                 const struct record *old, struct record **record)
{
        struct stat status;
        int result = source_stat(request->metadata->source, request->caller,
                                 (struct source_target){.path = path}, &status);

        if (result == -ENOTDIR || result == -ELOOP)
                return ASK_SOURCE;
        if (result < 0 && result != -ENOENT)
                return result;
        if (contradiction_in_status(request, path, old, result == 0 ? &status : NULL))
                return START_OVER;
        if (result == -ENOENT) {
                AUTO_RECORD struct record *absence =
                        folder ? record_of_absence(folder, request->now_ns) : NULL;

                return kept_put(request, path, &absence, old) == START_OVER ? START_OVER : -ENOENT;
        }
        if (strcmp(path, request->path) == 0) {
                request->fetched = true;
                request->status = status;
        }
        return keep_status(request, path, &status, old, record);
}

static struct record *usable_listing(struct request *request, const char *path,
                                     const struct record *folder)
{
        AUTO_RECORD struct record *listing = kept_get(request, path, NAME_LISTING);

        return listing && record_same_state(listing, folder) && usable(request, listing)
                       ? take_pointer(&listing)
                       : NULL;
}

static bool listing_denies(struct request *request, const char *path, const struct record *folder)
{
        const char *name = path_name(path);
        char parent[PATH_BYTES];

        /* The source has another error for a name that is too long. */
        if (strlen(name) > NAME_MAX)
                return false;
        path_parent(parent, path);

        AUTO_RECORD struct record *listing = usable_listing(request, parent, folder);
        return listing && !record_lists(listing, name, strlen(name));
}

/* folder is NULL for the root. */
static int step(struct request *request, const char *path, const struct record *folder,
                bool current, struct record **record)
{
        AUTO_RECORD struct record *old = kept_get(request, path, NAME_SELF);

        if (old && record_is_absence(old)) {
                if (folder && record_same_state(old, folder) && usable(request, old))
                        return -ENOENT;
        } else if (old && !(current && old->outdated) && usable(request, old)) {
                *record = take_pointer(&old);
                return 0;
        }
        if ((!old || record_is_absence(old)) && folder && listing_denies(request, path, folder))
                return -ENOENT;

        enum overlap overlap = kept_overlap(request, path, 0);
        if (overlap == OVERLAP_ENDED)
                return START_OVER;
        if (overlap == OVERLAP_OPEN || (overlap == OVERLAP_CHILD && current))
                return ASK_SOURCE;

        int result = fetch(request, path, folder, old, record);
        return result == 0 && current && (*record)->outdated ? ASK_SOURCE : result;
}

int walk_folders(struct request *request, struct record **folder)
{
        size_t length = strlen(request->path);
        char path[PATH_BYTES];

        if (length >= sizeof(path))
                return -ENAMETOOLONG;
        memcpy(path, request->path, length + 1);
        request->public_name = true;
        for (char *end = path + 1; *end; end = strchrnul(end + 1, '/')) {
                AUTO_RECORD struct record *next = NULL;
                char cut = *end;

                *end = '\0';
                int result = step(request, path, *folder, false, &next);
                if (result == 0 && !S_ISDIR(next->head.mode))
                        result = -ENOTDIR;
                if (result == 0)
                        result = facts_permit(request, path, &next, X_OK);
                if (result < 0)
                        return result;
                *end = cut;
                record_replace(folder, take_pointer(&next));
        }
        if (*folder)
                request->public_name = permission_for_everyone(*folder, X_OK);
        return 0;
}

int walk_resolve(struct request *request, bool current, struct record **record)
{
        AUTO_RECORD struct record *folder = NULL;
        int result = walk_folders(request, &folder);

        return result < 0 ? result : step(request, request->path, folder, current, record);
}

static int copy_listing(const struct record *record, struct listing *listing)
{
        char *bytes = malloc(record->body_bytes + 1);

        if (!bytes)
                return -ENOMEM;
        listing_clear(listing);
        *listing = (struct listing){memcpy(bytes, record->body, record->body_bytes),
                                    record->body_bytes, record->body_bytes + 1};
        return 0;
}

int walk_list(struct request *request, struct listing *listing, struct stat *status)
{
        AUTO_RECORD struct record *folder = NULL;
        int result = walk_resolve(request, true, &folder);

        if (result == 0 && !S_ISDIR(folder->head.mode))
                result = -ENOTDIR;
        if (result == 0)
                result = facts_permit(request, request->path, &folder, R_OK);
        if (result < 0)
                return result;

        AUTO_RECORD struct record *known = usable_listing(request, request->path, folder);
        if (known) {
                record_status(folder, status);
                return copy_listing(known, listing);
        }

        AUTO_RECORD struct record *old = kept_get(request, request->path, NAME_LISTING);
        listing_clear(listing);
        result = source_list(request->metadata->source, request->caller, request->path, listing,
                             status);
        if (result < 0)
                return (int)direct_result(request, result);
        if (contradiction_in_listing(request, listing, status))
                return START_OVER;
        known = record_of_listing(status, listing, request->now_ns);
        return kept_put(request, request->path, &known, old) == START_OVER ? START_OVER : 0;
}
