#include "pin_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"

static int compare_hashes(const void *one, const void *other)
{
        uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;

        return (a > b) - (a < b);
}

struct pin_list *pin_list_create(const char *files, size_t files_bytes)
{
        size_t count = 0;

        for (size_t i = 0; i < files_bytes; i++)
                count += files[i] == '\0';

        struct pin_list *list = calloc(1, sizeof(*list) + count * sizeof(uint64_t));
        if (!list)
                return NULL;
        list->references = 1;
        snprintf(list->scope, PATH_BYTES, "%s", count > 0 && path_is_valid(files) ? files : "/");
        for (const char *path = files; list->count < count; path += strlen(path) + 1) {
                list->hashes[list->count] = hash_bytes(path, strlen(path), 0);
                list->digest += list->hashes[list->count++];
                while (list->scope[1] && !path_is_within(path, list->scope))
                        path_parent(list->scope, list->scope);
        }
        qsort(list->hashes, count, sizeof(uint64_t), compare_hashes);
        return list;
}

void pin_list_release(struct pin_list *list)
{
        if (list && --list->references == 0)
                free(list);
}

bool pin_list_has(const struct pin_list *list, const char *path)
{
        uint64_t hash = hash_bytes(path, strlen(path), 0);

        return bsearch(&hash, list->hashes, list->count, sizeof(hash), compare_hashes);
}
