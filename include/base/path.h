/* Paths inside a mount. The root is "/"; any other is "/a/b", with no ".", ".." or empty part. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The longest path, with its NUL. */
#define PATH_BYTES PATH_MAX

bool path_is_valid(const char *path);
/* Whether path is the tree or lies under it. */
bool path_is_within(const char *path, const char *tree);
/* The last part; "" for the root. */
const char *path_name(const char *path);
/* The root is its own parent. parent may be path. */
void path_parent(char parent[PATH_BYTES], const char *path);
/* joined may be folder. Returns -ENAMETOOLONG if it does not fit. */
int path_join(char joined[PATH_BYTES], const char *folder, const char *name);
/* Each path is in one shard of `count`, the same on every machine. A count of 0 is everything. */
bool path_is_in_shard(const char *path, uint32_t index, uint32_t count);
