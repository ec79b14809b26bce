#include "base/path.h"

#include <errno.h>
#include <string.h>

#include "base/table.h"

static bool part_is_valid(const char *part, size_t length)
{
        return length > 2 || strspn(part, ".") < length;
}

bool path_is_valid(const char *path)
{
        if (path[0] != '/' || strnlen(path, PATH_BYTES) == PATH_BYTES)
                return false;
        if (path[1] == '\0')
                return true;
        while (*path == '/') {
                size_t length = strcspn(++path, "/");

                if (!part_is_valid(path, length))
                        return false;
                path += length;
        }
        return true;
}

/* The length of what stands before the slash in the paths of a folder's children. */
static size_t prefix_length(const char *folder)
{
        return strcmp(folder, "/") == 0 ? 0 : strlen(folder);
}

bool path_is_within(const char *path, const char *tree)
{
        size_t length = prefix_length(tree);

        return strncmp(path, tree, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

const char *path_name(const char *path)
{
        const char *slash = strrchr(path, '/');

        return slash ? slash + 1 : path;
}

void path_parent(char parent[PATH_BYTES], const char *path)
{
        size_t name_offset = path_name(path) - path;
        size_t length = name_offset > 1 ? name_offset - 1 : name_offset;

        memmove(parent, path, length);
        parent[length] = '\0';
}

int path_join(char joined[PATH_BYTES], const char *folder, const char *name)
{
        size_t folder_length = prefix_length(folder);
        size_t name_bytes = strlen(name) + 1;

        if (folder_length + 1 + name_bytes > PATH_BYTES)
                return -ENAMETOOLONG;
        memmove(joined + folder_length + 1, name, name_bytes);
        memmove(joined, folder, folder_length);
        joined[folder_length] = '/';
        return 0;
}

bool path_is_in_shard(const char *path, uint32_t index, uint32_t count)
{
        return count == 0 || hash_bytes(path, strlen(path), 0) % count == index;
}
