#include "route.h"

static int trace(struct route *route)
{
        struct tables *tables = &route->filesystem->tables;
        struct link *link = file_nth_link(tables, route->file, route->nth);

        if (!link && file_index(tables, route->file) != ROOT_INDEX)
                return -ESTALE;
        route->clock = tables->clock;
        route->dead = link && link->dead;
        route->last = !link || !link->next_of_file;
        route->parent = link ? link->parent : ROOT_INDEX;
        /* Another folder by the same name is no stand-in for this one. */
        if (route->dead && route->file->type == S_IFDIR)
                return -ESTALE;

        int r = link_path(tables, link, route->path);
        if (r < 0 || !route->name)
                return r;
        route->parent = file_index(tables, route->file);
        return path_join(route->path, route->path, route->name);
}

int route_begin(struct route *route, struct filesystem *filesystem, struct file *file,
                const char *name)
{
        route->filesystem = filesystem;
        route->file = file;
        route->name = name;
        route->nth = 0;

        AUTO_LOCK_TABLES(filesystem);
        return trace(route);
}

bool route_was_overtaken(const struct route *route)
{
        return moves_overtook(&route->filesystem->tables, route->path, route->clock);
}

bool route_retry(struct route *route, int64_t result)
{
        if (result != -ENOENT && result != -ESTALE && result != -ENOTDIR && result != -EACCES)
                return false;

        AUTO_LOCK_TABLES(route->filesystem);
        if (route_was_overtaken(route)) {
                moves_wait(&route->filesystem->tables, route->path);
                route->nth = 0;
        } else if (route->last) {
                return false;
        } else {
                route->nth++;
        }
        return trace(route) == 0;
}

bool route_reached(const struct route *route, const struct stat *status)
{
        const struct file *file = route->file;

        return file_index(&route->filesystem->tables, file) == ROOT_INDEX ||
               (file->inode == status->st_ino && file->type == (status->st_mode & S_IFMT));
}
