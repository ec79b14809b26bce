/* The paths of the copies that are referenced. Any other copy's path is in the catalog alone. */
#include "internal.h"

#include "base/path.h"

static struct copy_name *find(const struct copy *copy)
{
        struct table_entry *entry =
                table_find(&copies_of(copy)->names_by_copy, hash_number((uintptr_t)copy));

        return entry ? CONTAINER_OF(entry, struct copy_name, entry) : NULL;
}

const char *name_of(const struct copy *copy)
{
        const struct copy_name *name = find(copy);

        return name ? name->path : NULL;
}

void name_clear(struct copy *copy)
{
        AUTO_FREE struct copy_name *name = find(copy);

        if (!name)
                return;
        table_remove(&copies_of(copy)->names_by_copy, &name->entry);
        LIST_REMOVE(name, link);
}

static void set_parts(struct copy *copy, const char *start, const char *rest)
{
        struct copy_name *name = malloc(sizeof(*name) + strlen(start) + strlen(rest) + 1);

        if (name)
                stpcpy(stpcpy(name->path, start), rest);
        name_clear(copy);
        if (!name)
                return;
        name->copy = copy;
        table_insert(&copies_of(copy)->names_by_copy, &name->entry, hash_number((uintptr_t)copy));
        LIST_INSERT_HEAD(&copies_of(copy)->names, name, link);
}

void name_set(struct copy *copy, const char *path)
{
        if (path)
                set_parts(copy, path, "");
}

/* What follows the folder, or NULL if the path is not below it. */
static const char *below(const char *path, const char *folder)
{
        return path_is_within(path, folder) && path[strlen(folder)] ? path + strlen(folder) : NULL;
}

void copies_rename_tree(struct copies *copies, const char *from, const char *to, bool exchange)
{
        AUTO_LOCK(&copies->mutex);

        /* A new name goes to the head of the list, so it is not met again. */
        for (struct copy_name *name = LIST_FIRST(&copies->names), *next; name; name = next) {
                const char *rest = below(name->path, from);

                next = LIST_NEXT(name, link);
                if (rest)
                        set_parts(name->copy, to, rest);
                else if (exchange && (rest = below(name->path, to)))
                        set_parts(name->copy, from, rest);
        }
        for (unsigned disk = 0; disk < copies->shelf_count; disk++) {
                struct extents_batch *batch = extents_begin(copies->catalog, disk);
                const char *aside = "aside"; /* No path begins so. */

                if (exchange)
                        extents_move_tree(batch, to, aside);
                extents_move_tree(batch, from, to);
                if (exchange)
                        extents_move_tree(batch, aside, from);
                extents_submit(batch, CATALOG_COMMITTED);
                extents_detach(batch);
        }
}
