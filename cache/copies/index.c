/* Finds the copy of a version. An inode has at most one that is not retired. */
#include "internal.h"

struct copy *index_find(struct copies *copies, uint64_t inode)
{
        struct table_entry *entry = table_find(&copies->by_inode, hash_number(inode));

        return entry ? CONTAINER_OF(entry, struct copy, entry) : NULL;
}

static struct copy *find_version(struct copies *copies, const struct version *version)
{
        struct copy *copy = index_find(copies, version->inode);

        return copy && version_equal(&copy->version, version) ? copy : NULL;
}

static void retire_inode(struct copies *copies, uint64_t inode)
{
        struct copy *copy = index_find(copies, inode);

        if (copy)
                copy_retire(copy);
}

static struct copy *begin(struct copies *copies, const struct copy_request *request)
{
        const struct version *version = &request->version;

        retire_inode(copies, version->inode);
        if (store_is_suspended(copies->store) || !treat_admits(copies, request) ||
            settle_remaining_ns(copies, version) > 0)
                return NULL;

        struct copy *copy = copy_create(copies, version);

        if (copy)
                table_insert(&copies->by_inode, &copy->entry, hash_number(version->inode));
        return copy;
}

struct copy *copies_attach(struct copies *copies, const struct copy_request *request)
{
        load_inode(copies, request->version.inode);
        AUTO_LOCK(&copies->mutex);
        struct copy *copy = find_version(copies, &request->version);

        if (request->treatment.bypass) {
                treat_bypass(copies, request);
                return NULL;
        }
        copy = copy ? copy_hold(copy) : begin(copies, request);
        if (!copy)
                return NULL;
        copy->drifted = false;
        if (!name_of(copy))
                name_set(copy, request->path);
        treat_on_open(copy, request);
        return copy;
}

struct copy *copies_find(struct copies *copies, const struct version *version)
{
        load_inode(copies, version->inode);
        AUTO_LOCK(&copies->mutex);
        struct copy *copy = find_version(copies, version);

        return copy ? copy_hold(copy) : NULL;
}

bool copies_hold_inode(struct copies *copies, uint64_t inode)
{
        load_inode(copies, inode);
        AUTO_LOCK(&copies->mutex);

        return index_find(copies, inode) != NULL;
}

int64_t copies_settle_ns(struct copies *copies, const struct version *version)
{
        AUTO_LOCK(&copies->mutex);

        return find_version(copies, version) ? 0 : settle_remaining_ns(copies, version);
}

/* Waits for no commit. Only settled versions have copies, so the change itself gives the file
 * another version: a row that outlives a kill is either still true or never asked for again. */
void copies_retire(struct copies *copies, uint64_t inode)
{
        load_inode(copies, inode);
        AUTO_LOCK(&copies->mutex);
        retire_inode(copies, inode);
}

void copies_carry_over(struct copies *copies, const struct version *before,
                       const struct version *after, const char *path)
{
        load_inode(copies, before->inode);
        AUTO_LOCK(&copies->mutex);
        struct copy *copy = find_version(copies, before);

        if (!copy || !version_same_but_ctime(before, after))
                return;
        copy_hold(copy);
        copy->version.ctime_ns = after->ctime_ns;
        copy->drifted = false;
        name_set(copy, path);
        record_update(copy);
        copy_release(copy);
}
