#include "files.h"

#include <errno.h>
#include <string.h>

#include "base/table.h"
#include "nodes.h"

static struct record *file_record(struct tables *tables, uint32_t index)
{
        return &file_at(tables, index)->record;
}

static uint64_t file_hash(const struct record *record)
{
        return hash_number(((const struct file *)record)->inode);
}

static struct record *link_record(struct tables *tables, uint32_t index)
{
        return &link_at(tables, index)->record;
}

static uint64_t name_hash(uint32_t parent, const char *name)
{
        return hash_bytes(name, strlen(name), parent);
}

static uint64_t link_hash(const struct record *record)
{
        const struct link *link = (const struct link *)record;

        return name_hash(link->parent, link->name);
}

static void enter_link(struct tables *tables, uint32_t index)
{
        struct link *link = link_at(tables, index);
        struct file *file = file_at(tables, link->file);

        link->next_of_file = file->first_link;
        file->first_link = index;
        file_at(tables, link->parent)->holds++;
        if (!link->dead)
                index_insert(&tables->links_by_name, index);
}

int files_adopt(struct tables *tables)
{
        size_t count = tables->files.header->end;
        uint32_t index = 0;

        tables->files_by_inode =
                (struct index){.tables = tables, .record = file_record, .hash = file_hash};
        tables->links_by_name =
                (struct index){.tables = tables, .record = link_record, .hash = link_hash};
        if (index_init(&tables->files_by_inode, count) < 0 ||
            index_init(&tables->links_by_name, count) < 0)
                return -ENOMEM;

        for (struct file *file; (file = slab_step(&tables->files, &index));) {
                file->first_link = file->first_node = file->holds = 0;
                if (!(file->flags & FILE_UNLISTED))
                        index_insert(&tables->files_by_inode, index);
        }
        for (uint32_t kind = 0; kind < LINK_CLASSES; kind++)
                for (index = 0; slab_step(&tables->links[kind], &index);)
                        enter_link(tables, index * LINK_CLASSES + kind);
        return 0;
}

static struct file *find_inode(struct tables *tables, uint64_t inode)
{
        struct file *file =
                file_at(tables, index_first(&tables->files_by_inode, hash_number(inode)));

        while (file && file->inode != inode)
                file = file_at(tables, file->record.next);
        return file;
}

static uint32_t find_link(struct tables *tables, const struct file *parent, const char *name)
{
        uint32_t parent_index = file_index(tables, parent);
        uint32_t index = index_first(&tables->links_by_name, name_hash(parent_index, name));

        for (struct link *link; (link = link_at(tables, index)); index = link->record.next)
                if (link->parent == parent_index && strcmp(link->name, name) == 0)
                        break;
        return index;
}

struct file *files_find_name(struct tables *tables, struct file *parent, const char *name)
{
        struct link *link = link_at(tables, find_link(tables, parent, name));

        return link ? file_at(tables, link->file) : NULL;
}

static void unlist(struct tables *tables, struct file *file)
{
        if (!file || (file->flags & FILE_UNLISTED))
                return;
        file->flags |= FILE_UNLISTED;
        index_remove(&tables->files_by_inode, file_index(tables, file));
}

void files_unlist(struct tables *tables, uint64_t inode)
{
        unlist(tables, find_inode(tables, inode));
}

static void unchain_link(struct tables *tables, uint32_t index)
{
        struct link *link = link_at(tables, index);
        uint32_t *place = &file_at(tables, link->file)->first_link;

        while (*place != index)
                place = &link_at(tables, *place)->next_of_file;
        *place = link->next_of_file;
}

/* Returns the parent, with the link's hold on it. */
static struct file *free_link(struct tables *tables, uint32_t index)
{
        struct link *link = link_at(tables, index);
        struct file *parent = file_at(tables, link->parent);

        unchain_link(tables, index);
        if (!link->dead)
                index_remove(&tables->links_by_name, index);
        slab_give(&tables->links[index % LINK_CLASSES], link);
        return parent;
}

/* A loop, since a chain of folders can be deeper than a thread's stack allows. The recursion for
 * a file's further links is one level deep: folders have none (T4). */
// NOLINTNEXTLINE(misc-no-recursion)
void file_collect(struct tables *tables, struct file *file)
{
        while (file && !file->first_node && !file->holds) {
                struct file *parent = NULL;

                while (file->first_link) {
                        if (parent) {
                                parent->holds--;
                                file_collect(tables, parent);
                        }
                        parent = free_link(tables, file->first_link);
                }
                unlist(tables, file);
                slab_give(&tables->files, file);
                if (parent)
                        parent->holds--;
                file = parent;
        }
}

struct file *file_hold(struct file *file)
{
        if (file)
                file->holds++;
        return file;
}

void file_release(struct tables *tables, struct file *file)
{
        if (file) {
                file->holds--;
                file_collect(tables, file);
        }
}

/* The last name stays as a dead link, for a call that found the file by it a moment before. */
static void take_name(struct tables *tables, uint32_t index)
{
        struct link *link = link_at(tables, index);

        if (file_at(tables, link->file)->first_link != index || link->next_of_file) {
                file_release(tables, free_link(tables, index));
                return;
        }
        index_remove(&tables->links_by_name, index);
        link->dead = true;
}

static int add_link(struct tables *tables, struct file *file, struct file *parent, const char *name,
                    bool dead)
{
        size_t bytes = offsetof(struct link, name) + strlen(name) + 1;
        uint32_t kind = 0;

        if (bytes > FULL_LINK_BYTES)
                return -ENAMETOOLONG;
        while (bytes > tables->links[kind].record_bytes)
                kind++;
        struct slab *slab = &tables->links[kind];
        struct link *link = slab_take(slab);
        if (!link)
                return -ENFILE;
        link->parent = file_index(tables, parent);
        link->file = file_index(tables, file);
        link->dead = dead;
        memcpy(link->name, name, strlen(name) + 1);
        record_publish(&link->record);
        enter_link(tables, slab_index(slab, link) * LINK_CLASSES + kind);
        return 0;
}

/* Drops the links behind the first: the dead ones, or all. */
static void drop_later_links(struct tables *tables, struct file *file, bool all)
{
        uint32_t index = link_at(tables, file->first_link)->next_of_file;

        while (index && (all || link_at(tables, index)->dead)) {
                uint32_t next = link_at(tables, index)->next_of_file;

                file_release(tables, free_link(tables, index));
                index = next;
        }
}

int file_link(struct tables *tables, struct file *file, struct file *parent, const char *name)
{
        uint32_t index = find_link(tables, parent, name);
        struct link *link = link_at(tables, index);

        if (link && file_at(tables, link->file) == file) {
                unchain_link(tables, index);
                link->next_of_file = file->first_link;
                file->first_link = index;
        } else {
                if (file->type == S_IFDIR && file_is_within(tables, parent, file))
                        return -ELOOP;
                if (link)
                        take_name(tables, index);
                int r = add_link(tables, file, parent, name, false);
                if (r < 0)
                        return r;
        }
        drop_later_links(tables, file, file->type == S_IFDIR);
        return 0;
}

void file_unlink(struct tables *tables, struct file *file, struct file *parent, const char *name)
{
        uint32_t index = find_link(tables, parent, name);

        if (index && file_at(tables, link_at(tables, index)->file) == file)
                take_name(tables, index);
}

/* Whether a known inode number under a new name is the same file. The kernel does not say by which
 * name it opens a node, so a file that another node renamed, or that got a deleted file's number,
 * must not share a node with the old name, which the kernel may still hold. */
static bool is_same_file(struct tables *tables, struct file *file, struct file *parent,
                         const struct stat *status)
{
        if (file->type != (status->st_mode & S_IFMT))
                return false;
        if (file->type == S_IFDIR) /* The kernel moves a folder's one name itself. */
                return !file_is_within(tables, parent, file);
        return file_is_named(tables, file) ? status->st_nlink > 1 : file_is_anchored(tables, file);
}

static struct file *identify(struct tables *tables, struct file *parent, const char *name,
                             const struct stat *status)
{
        struct file *file = files_find_name(tables, parent, name);

        if (file && file->inode == status->st_ino && file->type == (status->st_mode & S_IFMT))
                return file;
        file = find_inode(tables, status->st_ino);
        if (file && is_same_file(tables, file, parent, status))
                return file;

        unlist(tables, file);
        file = slab_take(&tables->files);
        if (!file)
                return NULL;
        file->inode = status->st_ino;
        file->type = status->st_mode & S_IFMT;
        record_publish(&file->record);
        index_insert(&tables->files_by_inode, file_index(tables, file));
        return file;
}

struct file *files_bind(struct tables *tables, struct file *parent, const char *name,
                        const struct stat *status, bool dead)
{
        struct file *file = dead ? find_inode(tables, status->st_ino) : NULL;
        int r = 0;

        if (!file || file->type != (status->st_mode & S_IFMT))
                file = identify(tables, parent, name, status);
        if (!file_hold(file))
                return NULL;
        if (!dead)
                r = file_link(tables, file, parent, name);
        else if (!file->first_link)
                r = add_link(tables, file, parent, name, true);
        if (r < 0) {
                file_release(tables, file);
                return NULL;
        }
        if (!dead && status->st_nlink == 1)
                drop_later_links(tables, file, true);
        return file;
}

struct link *file_nth_link(struct tables *tables, const struct file *file, unsigned nth)
{
        struct link *link = link_at(tables, file->first_link);

        for (; link && nth > 0; nth--)
                link = link_at(tables, link->next_of_file);
        return link;
}

bool file_is_named(struct tables *tables, const struct file *file)
{
        struct link *link = link_at(tables, file->first_link);

        return link ? !link->dead : file_index(tables, file) == ROOT_INDEX;
}

bool file_is_within(struct tables *tables, const struct file *file, const struct file *folder)
{
        while (file != folder && file->first_link)
                file = file_at(tables, link_at(tables, file->first_link)->parent);
        return file == folder;
}

int link_path(struct tables *tables, const struct link *link, char path[PATH_BYTES])
{
        size_t start = PATH_BYTES - 1;

        if (!link) {
                memcpy(path, "/", 2);
                return 0;
        }
        path[start] = '\0';
        while (link) {
                struct file *parent = file_at(tables, link->parent);
                size_t length = strlen(link->name);

                if (!file_is_named(tables, parent))
                        return -ESTALE;
                if (length + 1 > start)
                        return -ENAMETOOLONG;
                start -= length + 1;
                path[start] = '/';
                memcpy(path + start + 1, link->name, length);
                link = link_at(tables, parent->first_link);
        }
        memmove(path, path + start, PATH_BYTES - start);
        return 0;
}
