#include "changes.h"

#include <string.h>

#include "base/path.h"
#include "base/table.h"

enum touch {
        TOUCH_SELF,
        TOUCH_CHILD,
        TOUCH_TREE,
};

static size_t path_slot(const char *path, size_t length, enum touch touch)
{
        return hash_bytes(path, length, touch) % CHANGES_TRACE_SLOTS;
}

static size_t inode_slot(uint64_t inode)
{
        return hash_number(inode) % CHANGES_TRACE_SLOTS;
}

static size_t parent_length(const char *path)
{
        size_t length = (size_t)(strrchr(path, '/') - path);

        return MAX(length, 1);
}

void changes_add(struct changes *changes, struct metadata_change *change)
{
        change->previous = NULL;
        change->next = changes->open;
        if (change->next)
                change->next->previous = change;
        changes->open = change;
}

void changes_remove(struct changes *changes, struct metadata_change *change)
{
        uint64_t now = ++changes->ended_count;
        const char *path = change->path;

        *(change->previous ? &change->previous->next : &changes->open) = change->next;
        if (change->next)
                change->next->previous = change->previous;

        if (change->inode)
                changes->trace[inode_slot(change->inode)] = now;
        if (change->recorded_inode)
                changes->trace[inode_slot(change->recorded_inode)] = now;
        if (!path)
                return;

        enum touch touch = change->scope == METADATA_TREE ? TOUCH_TREE : TOUCH_SELF;
        changes->trace[path_slot(path, strlen(path), touch)] = now;
        if (change->scope != METADATA_ATTRIBUTES)
                changes->trace[path_slot(path, parent_length(path), TOUCH_CHILD)] = now;
}

uint64_t changes_ticket(struct changes *changes)
{
        return changes->ended_count;
}

static enum overlap open_overlap(const struct metadata_change *change, const char *path,
                                 size_t length, uint64_t inode)
{
        if (inode && (change->inode == inode || change->recorded_inode == inode))
                return OVERLAP_OPEN;
        if (!change->path)
                return OVERLAP_NONE;
        if (change->scope == METADATA_TREE ? path_is_within(path, change->path)
                                           : strcmp(path, change->path) == 0)
                return OVERLAP_OPEN;
        if (change->scope != METADATA_ATTRIBUTES && parent_length(change->path) == length &&
            memcmp(change->path, path, length) == 0)
                return OVERLAP_CHILD;
        return OVERLAP_NONE;
}

static enum overlap ended_overlap(const uint64_t *trace, uint64_t ticket, const char *path,
                                  size_t length, uint64_t inode)
{
        if ((inode && trace[inode_slot(inode)] > ticket) ||
            trace[path_slot(path, length, TOUCH_SELF)] > ticket)
                return OVERLAP_ENDED;
        for (size_t end = 1; end <= length; end++)
                if ((end == 1 || end == length || path[end] == '/') &&
                    trace[path_slot(path, end, TOUCH_TREE)] > ticket)
                        return OVERLAP_ENDED;
        return trace[path_slot(path, length, TOUCH_CHILD)] > ticket ? OVERLAP_CHILD : OVERLAP_NONE;
}

enum overlap changes_overlap(const struct changes *changes, uint64_t ticket, const char *path,
                             uint64_t inode)
{
        size_t length = strlen(path);
        enum overlap worst = OVERLAP_NONE;

        if (changes->ended_count != ticket)
                worst = ended_overlap(changes->trace, ticket, path, length, inode);
        for (const struct metadata_change *change = changes->open; change; change = change->next) {
                enum overlap overlap = open_overlap(change, path, length, inode);

                worst = MAX(worst, overlap);
        }
        return worst;
}
