/* Answers from the source: all of them under `always`, and those that records cannot give. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "request.h"

#define SEARCH_BITS (S_IXUSR | S_IXGRP | S_IXOTH)

static uint64_t hash_path(const char *path)
{
        return hash_bytes(path, strlen(path), 0);
}

/* Needs the lock. Returns the folder's entry unless a change has touched it since. */
static struct openness *find_openness(struct metadata *metadata, const char *folder)
{
        uint64_t hash = hash_path(folder);
        struct openness *entry = &metadata->openness[hash % OPENNESS_SLOTS];

        if (entry->path_hash != hash || changes_overlap(&metadata->changes, entry->ticket, folder,
                                                        entry->inode) > OVERLAP_CHILD)
                return NULL;
        return entry;
}

static void store_openness(struct metadata *metadata, const struct openness *entry)
{
        AUTO_LOCK(&metadata->lock);

        metadata->openness[entry->path_hash % OPENNESS_SLOTS] = *entry;
}

/* A folder is looked up just before its files, so its mode mostly costs no call; and what was
 * learnt of its ACL holds for as long as its ctime does. */
static struct openness note_folder(struct request *request, const char *folder,
                                   const struct stat *status)
{
        struct openness entry = {hash_path(folder), status->st_ino,
                                 request->ticket,   clock_timespec_ns(status->st_ctim),
                                 request->now_ns,   OPENNESS_UNKNOWN};

        if (!S_ISDIR(status->st_mode) || (status->st_mode & SEARCH_BITS) != SEARCH_BITS) {
                entry.state = OPENNESS_RESTRICTED;
        } else {
                AUTO_LOCK(&request->metadata->lock);
                const struct openness *old = find_openness(request->metadata, folder);

                if (old && old->inode == entry.inode && old->ctime_ns == entry.ctime_ns) {
                        if (old->ctime_ns <= old->seen_ns - VERSION_SETTLE_NS)
                                entry.state = old->state;
                        else if (time_left_ns(SECOND_NS, old->seen_ns, request->now_ns) > 0)
                                return *old;
                }
        }
        store_openness(request->metadata, &entry);
        return entry;
}

static bool everyone_may_search(struct request *request, const char *folder)
{
        struct metadata *metadata = request->metadata;
        struct stat status = {.st_mode = S_IFDIR | SEARCH_BITS};
        struct openness entry = {0};

        {
                AUTO_LOCK(&metadata->lock);
                const struct openness *known = find_openness(metadata, folder);

                if (known)
                        entry = *known;
        }
        if (time_left_ns(SECOND_NS, entry.seen_ns, request->now_ns) == 0) {
                if (source_stat(metadata->source, request->caller,
                                (struct source_target){.path = folder}, &status) < 0)
                        return false;
                entry = note_folder(request, folder, &status);
        }
        if (entry.state == OPENNESS_UNKNOWN) {
                AUTO_RECORD struct record *record = record_of_file(&status, 0);

                if (!record || facts_guard_unkept(request, folder, &record) < 0)
                        return false;
                entry.state = permission_for_everyone(record, X_OK) ? OPENNESS_PUBLIC
                                                                    : OPENNESS_RESTRICTED;
                store_openness(metadata, &entry);
        }
        return entry.state == OPENNESS_PUBLIC &&
               kept_overlap(request, folder, entry.inode) <= OVERLAP_CHILD;
}

static void compare(struct request *request, const struct stat *status)
{
        AUTO_RECORD struct record *old = kept_get(request, request->path, NAME_SELF);

        contradiction_in_status(request, request->path, old, status);
}

ssize_t direct_result(struct request *request, ssize_t result)
{
        if (result == -ENOENT)
                compare(request, NULL);
        return result;
}

int direct_stat(struct request *request)
{
        if (request->fetched)
                return 0;

        int result = source_stat(request->metadata->source, request->caller,
                                 (struct source_target){.path = request->path}, &request->status);
        if (result == 0 || result == -ENOENT || result == -ENOTDIR)
                compare(request, result == 0 ? &request->status : NULL);
        if (result == 0 && S_ISDIR(request->status.st_mode))
                note_folder(request, request->path, &request->status);
        request->fetched = result == 0;
        return result;
}

void direct_attributes(struct request *request, struct attributes *attributes)
{
        char folder[PATH_BYTES];

        path_parent(folder, request->path);
        *attributes = (struct attributes){
                .status = request->status,
                .public_name = request->public_name || !request->path[1] ||
                               everyone_may_search(request, folder),
        };
        attributes->valid_ns = time_left_ns(SECOND_NS, request->now_ns, clock_wall_ns());
}

int direct_list(struct request *request, struct listing *listing, struct stat *status)
{
        listing_clear(listing);

        int result = source_list(request->metadata->source, request->caller, request->path, listing,
                                 status);
        if (result < 0)
                return (int)direct_result(request, result);
        contradiction_in_listing(request, listing, status);
        note_folder(request, request->path, status);
        return 0;
}
