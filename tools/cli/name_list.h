/* The paths of one preload, as the daemon takes them, and the reader of --from-file. */
#pragma once

#include "location.h"

/* All zeros is empty. */
struct name_list {
        struct location location; /* The mount, and the folder that names the preload. */
        char *names;              /* Each ends with a NUL. */
        size_t bytes;
        size_t room_bytes;
        size_t count;
};

/* Both complain where they fail. */
enum exit_code name_list_add(struct name_list *list, const char *path);
/* `file` may be "-". `base`, the folder of relative names, may be NULL. */
enum exit_code name_list_read(struct name_list *list, const struct mount_table *table,
                              const char *file, const char *base);
