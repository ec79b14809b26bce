/* Y1: every entry but the root's has an entry for its parent, if only an empty one, so dropping a
 *     tree costs no more than the tree's size.
 * Y2: an entry is in by_inode exactly while it has a NAME_SELF record of a file that exists. */
#include "memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

/* The allocator's header, and a share of the tables' buckets. */
#define OVERHEAD_BYTES 32
#define NAMES_SHARE 3

struct memory_entry {
        struct table_entry by_path;
        struct table_entry by_inode;
        TAILQ_ENTRY(memory_entry) by_use;
        LIST_ENTRY(memory_entry) siblings;
        LIST_HEAD(, memory_entry) children;
        struct memory_entry *parent;
        struct record *records[NAME_PARTS];
        size_t length;
        char path[]; /* no NUL */
};

void memory_init(struct memory *memory, size_t limit_bytes)
{
        *memory = (struct memory){.limit_bytes = limit_bytes};
        TAILQ_INIT(&memory->by_use);
}

static struct memory_entry *find(struct memory *memory, const char *path, size_t length)
{
        for (struct table_entry *link = table_find(&memory->by_path, hash_bytes(path, length, 0));
             link; link = table_find_next(link)) {
                struct memory_entry *entry = CONTAINER_OF(link, struct memory_entry, by_path);

                if (entry->length == length && memcmp(entry->path, path, length) == 0)
                        return entry;
        }
        return NULL;
}

static void touch(struct memory *memory, struct memory_entry *entry)
{
        TAILQ_REMOVE(&memory->by_use, entry, by_use);
        TAILQ_INSERT_TAIL(&memory->by_use, entry, by_use);
}

static void drop_record(struct memory *memory, struct memory_entry *entry, enum name_part part)
{
        struct record *record = entry->records[part];

        if (!record)
                return;
        if (part == NAME_SELF && !record_is_absence(record))
                table_remove(&memory->by_inode, &entry->by_inode);
        if (part == NAME_LISTING)
                memory->listing_bytes -= record_memory_bytes(record);
        memory->used_bytes -= record_memory_bytes(record) + OVERHEAD_BYTES;
        record_replace(&entry->records[part], NULL);
}

static void drop_records(struct memory *memory, struct memory_entry *entry)
{
        drop_record(memory, entry, NAME_SELF);
        drop_record(memory, entry, NAME_LISTING);
}

static void drop_leaf(struct memory *memory, struct memory_entry *entry)
{
        drop_records(memory, entry);
        if (entry->parent)
                LIST_REMOVE(entry, siblings);
        table_remove(&memory->by_path, &entry->by_path);
        TAILQ_REMOVE(&memory->by_use, entry, by_use);
        memory->used_bytes -= sizeof(*entry) + entry->length + OVERHEAD_BYTES;
        free(entry);
}

static void drop_tree(struct memory *memory, struct memory_entry *top)
{
        const struct memory_entry *above = top->parent;

        for (struct memory_entry *entry = top; entry != above;) {
                struct memory_entry *next = LIST_FIRST(&entry->children);

                if (!next) {
                        next = entry->parent;
                        drop_leaf(memory, entry);
                }
                entry = next;
        }
}

void memory_clear(struct memory *memory)
{
        memory_remove(memory, &(struct name_removal){.path = "/", .tree = true});
        table_clear(&memory->by_path);
        table_clear(&memory->by_inode);
}

struct record *memory_get(struct memory *memory, const char *path, enum name_part part)
{
        struct memory_entry *entry = find(memory, path, strlen(path));

        if (!entry || !entry->records[part])
                return NULL;
        touch(memory, entry);
        return entry->records[part];
}

static struct memory_entry *add_entry(struct memory *memory, struct memory_entry *parent,
                                      const char *path, size_t length)
{
        struct memory_entry *entry = calloc(1, sizeof(*entry) + length);

        if (!entry)
                return NULL;
        entry->parent = parent;
        entry->length = length;
        memcpy(entry->path, path, length);
        if (parent)
                LIST_INSERT_HEAD(&parent->children, entry, siblings);
        table_insert(&memory->by_path, &entry->by_path, hash_bytes(path, length, 0));
        TAILQ_INSERT_TAIL(&memory->by_use, entry, by_use);
        memory->used_bytes += sizeof(*entry) + length + OVERHEAD_BYTES;
        return entry;
}

static struct memory_entry *find_or_add(struct memory *memory, const char *path)
{
        struct memory_entry *parent = NULL;

        for (const char *end = path + 1;; end = strchrnul(end + 1, '/')) {
                size_t length = (size_t)(end - path);
                struct memory_entry *entry = find(memory, path, length);

                if (!entry)
                        entry = add_entry(memory, parent, path, length);
                if (!entry || !*end)
                        return entry;
                parent = entry;
        }
}

/* Spares the names whose record has the same state as `spared`, which may be NULL. */
static void drop_inode(struct memory *memory, uint64_t inode, const struct record *spared)
{
        struct table_entry *next = table_find(&memory->by_inode, hash_number(inode));

        while (next) {
                struct memory_entry *entry = CONTAINER_OF(next, struct memory_entry, by_inode);

                next = table_find_next(next);
                if (!spared || !record_same_state(spared, entry->records[NAME_SELF]))
                        drop_records(memory, entry);
        }
}

static bool is_too_full(const struct memory *memory)
{
        return memory->used_bytes > memory->limit_bytes ||
               memory->used_bytes - memory->listing_bytes > memory->limit_bytes / NAMES_SHARE;
}

static void shrink(struct memory *memory, const struct memory_entry *spared)
{
        /* A folder that still has children goes round again, without its listing: folders are
         * touched before their children, and every walk needs them. */
        for (size_t turns = memory->by_path.count; turns > 0 && is_too_full(memory); turns--) {
                struct memory_entry *entry = TAILQ_FIRST(&memory->by_use);

                if (entry == spared)
                        return;
                if (LIST_EMPTY(&entry->children)) {
                        drop_leaf(memory, entry);
                } else {
                        drop_record(memory, entry, NAME_LISTING);
                        touch(memory, entry);
                }
        }
}

void memory_put(struct memory *memory, const char *path, struct record *record)
{
        struct memory_entry *entry = find_or_add(memory, path);

        if (!entry)
                return;
        drop_record(memory, entry, record->part);
        if (record->part == NAME_SELF && !record_is_absence(record)) {
                if (!S_ISDIR(record->head.mode) && record->head.links > 1)
                        drop_inode(memory, record->head.inode, record);
                table_insert(&memory->by_inode, &entry->by_inode, hash_number(record->head.inode));
        }
        entry->records[record->part] = record_ref(record);
        if (record->part == NAME_LISTING)
                memory->listing_bytes += record_memory_bytes(record);
        memory->used_bytes += record_memory_bytes(record) + OVERHEAD_BYTES;
        touch(memory, entry);
        shrink(memory, entry);
}

static void outdate_parent(struct memory *memory, const char *path)
{
        size_t length = (size_t)(strrchr(path, '/') - path);
        struct memory_entry *parent = find(memory, path, MAX(length, 1));

        if (!parent)
                return;
        drop_record(memory, parent, NAME_LISTING);
        if (parent->records[NAME_SELF] && !record_is_absence(parent->records[NAME_SELF]))
                parent->records[NAME_SELF]->outdated = true;
        else
                drop_record(memory, parent, NAME_SELF);
}

void memory_remove(struct memory *memory, const struct name_removal *removal)
{
        for (size_t i = 0; i < ARRAY_LENGTH(removal->inodes); i++)
                if (removal->inodes[i])
                        drop_inode(memory, removal->inodes[i], NULL);
        if (!removal->path)
                return;
        if (removal->parent)
                outdate_parent(memory, removal->path);

        struct memory_entry *entry = find(memory, removal->path, strlen(removal->path));
        if (entry && removal->tree)
                drop_tree(memory, entry);
        else if (entry)
                drop_records(memory, entry);
}

int memory_children(struct memory *memory, const char *folder,
                    int (*found)(void *context, const char *name, size_t length), void *context)
{
        struct memory_entry *parent = find(memory, folder, strlen(folder));
        struct memory_entry *child;

        if (!parent)
                return 0;

        size_t start = parent->parent ? parent->length + 1 : 1;
        LIST_FOREACH (child, &parent->children, siblings) {
                const struct record *record = child->records[NAME_SELF];

                if (!record || record_is_absence(record))
                        continue;

                int result = found(context, child->path + start, child->length - start);
                if (result)
                        return result;
        }
        return 0;
}
