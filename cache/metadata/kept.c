/* K1: nothing that an open change touches is in memory, nor, once begin has returned, in the
 *     catalog. So a hit need not look at the changes.
 * K2: a record is checked against the changes, queued for the catalog and put in memory under one
 *     hold of the lock. So a change that begins later finds it in both, and drops it.
 * K3: a change of a name leaves its folder's record, marked outdated. So the folder's other files
 *     are still answered while that change hangs in the source. */
#include <errno.h>

#include "base/cleanup.h"
#include "request.h"

/* A catalog that refuses a row after this many waits is not merely busy. */
#define MAX_WAITS 64

static int load_row(void *context, const struct name_row *row)
{
        return record_from_row(row, context);
}

static enum overlap overlap_of(struct request *request, const char *path,
                               const struct record *record)
{
        return changes_overlap(&request->metadata->changes, request->ticket, path,
                               record_is_absence(record) ? 0 : record->head.inode);
}

struct record *kept_get(struct request *request, const char *path, enum name_part part)
{
        struct metadata *metadata = request->metadata;
        struct record *record;

        {
                AUTO_LOCK(&metadata->lock);
                record = memory_get(&metadata->memory, path, part);
                if (record)
                        return record_ref(record);
        }
        names_read(metadata->names, path, part, load_row, &record);
        if (!record)
                return NULL;

        AUTO_LOCK(&metadata->lock);
        struct record *newer = memory_get(&metadata->memory, path, part);
        enum overlap overlap = overlap_of(request, path, record);
        if (newer)
                record_replace(&record, record_ref(newer));
        else if (overlap == OVERLAP_NONE || (overlap == OVERLAP_CHILD && record->outdated))
                memory_put(&metadata->memory, path, record);
        return record;
}

/* Needs the lock. The record is not shared yet; NULL stands for a failure to make it. */
static int install(struct request *request, const char *path, struct record *record,
                   bool must_queue)
{
        struct metadata *metadata = request->metadata;

        if (!record)
                return ASK_SOURCE;

        enum overlap overlap = overlap_of(request, path, record);
        if (overlap == OVERLAP_ENDED)
                return START_OVER;
        if (overlap == OVERLAP_OPEN || (overlap == OVERLAP_CHILD && record->part == NAME_LISTING))
                return ASK_SOURCE;
        if (overlap == OVERLAP_CHILD && S_ISDIR(record->head.mode))
                record->outdated = true;

        struct name_row row = record_seal(record);
        if (names_write(metadata->names, path, &row) == -EAGAIN && must_queue)
                return -EAGAIN;
        memory_put(&metadata->memory, path, record);
        return 0;
}

static int try_put(struct request *request, const char *path, struct record **record,
                   const struct record *old, bool must_queue)
{
        AUTO_LOCK(&request->metadata->lock);
        struct record *current = memory_get(&request->metadata->memory, path, (*record)->part);

        /* Another thread fetched the same meanwhile, and may have added facts. */
        if (current && current != old && !current->outdated &&
            current->head.mode == (*record)->head.mode && record_same_state(current, *record) &&
            (!old || current->head.recorded_ns != old->head.recorded_ns)) {
                record_replace(record, record_ref(current));
                return 0;
        }
        return install(request, path, *record, must_queue);
}

static int try_add(struct request *request, const char *path, struct record **record,
                   const struct fact *fact, bool must_queue)
{
        AUTO_LOCK(&request->metadata->lock);
        struct record *current = memory_get(&request->metadata->memory, path, NAME_SELF);
        struct fact known = *fact;

        if (current && (record_is_absence(current) || !record_same_state(current, *record)))
                return START_OVER;
        if (current && record_find_fact(current, &known)) {
                record_replace(record, record_ref(current));
                return 0;
        }

        AUTO_RECORD struct record *grown = record_with_fact(current ? current : *record, fact);
        int result = install(request, path, grown, must_queue);
        if (result == 0)
                record_replace(record, take_pointer(&grown));
        return result;
}

/* Holds the caller back while the catalog is behind: a dropped row would be missed after a
 * remount. */
static int store(struct request *request, const char *path, struct record **record,
                 const struct record *old, const struct fact *fact)
{
        for (unsigned waits = 0;; waits++) {
                int result = fact ? try_add(request, path, record, fact, waits < MAX_WAITS)
                                  : try_put(request, path, record, old, waits < MAX_WAITS);

                if (result != -EAGAIN)
                        return result;
                names_wait(request->metadata->names);
        }
}

int kept_put(struct request *request, const char *path, struct record **record,
             const struct record *old)
{
        return *record ? store(request, path, record, old, NULL) : ASK_SOURCE;
}

int kept_add_fact(struct request *request, const char *path, struct record **record,
                  const struct fact *fact)
{
        return store(request, path, record, NULL, fact);
}

enum overlap kept_overlap(struct request *request, const char *path, uint64_t inode)
{
        AUTO_LOCK(&request->metadata->lock);

        return changes_overlap(&request->metadata->changes, request->ticket, path, inode);
}

static uint64_t recorded_inode(struct metadata *metadata, const char *path)
{
        struct request request = {metadata, .ticket = changes_ticket(&metadata->changes)};
        AUTO_RECORD struct record *record = path ? kept_get(&request, path, NAME_SELF) : NULL;

        return record && !record_is_absence(record) ? record->head.inode : 0;
}

void metadata_change_begin(struct metadata *metadata, struct metadata_change *change)
{
        change->recorded_inode = recorded_inode(metadata, change->path);

        const struct name_removal removal = {
                .path = change->path,
                .inodes = {change->inode, change->recorded_inode},
                .parent = change->scope != METADATA_ATTRIBUTES,
                .tree = change->scope == METADATA_TREE,
        };
        {
                AUTO_LOCK(&metadata->lock);
                changes_add(&metadata->changes, change);
                memory_remove(&metadata->memory, &removal);
        }
        names_remove(metadata->names, &removal);
}

void metadata_change_end(struct metadata *metadata, struct metadata_change *change)
{
        AUTO_LOCK(&metadata->lock);

        changes_remove(&metadata->changes, change);
}

void kept_forget(struct metadata *metadata, const char *path, enum metadata_scope scope)
{
        struct metadata_change change = {.path = path, .scope = scope};

        metadata_change_begin(metadata, &change);
        metadata_change_end(metadata, &change);
}
