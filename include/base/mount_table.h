/* This process's mounts, from /proc/self/mountinfo. Nothing here makes a call on any mount, so
 * nothing hangs with one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The type that a mount made with subtype=emberfs has. */
#define MOUNT_TYPE_EMBERFS "fuse.emberfs"

struct mount_entry {
        int id;
        int parent_id;
        dev_t device;
        const char *root; /* The filesystem's folder that is shown: "/" unless it is bound. */
        const char *mountpoint;
        const char *options; /* of this mount */
        const char *type;
        const char *source;
        const char *super_options; /* of the filesystem */
};

/* All zeros is an empty table. */
struct mount_table {
        struct mount_entry *entries;
        size_t count;
        char *text;
};

int mount_table_read(struct mount_table *table);
/* Lines that make no sense are left out. */
int mount_table_parse(struct mount_table *table, const char *text);
void mount_table_clear(struct mount_table *table);

/* The mount that a walk to this path ends on, so never a hidden one; or NULL. The path is
 * absolute, without symlinks. */
const struct mount_entry *mount_table_find(const struct mount_table *table, const char *path);
/* The same, but NULL unless the path is its mount point. */
const struct mount_entry *mount_table_at(const struct mount_table *table, const char *path);

bool mount_entry_is_emberfs(const struct mount_entry *entry);
/* Whether the mount or its filesystem has an option such as "ro" or "noexec". */
bool mount_entry_has_option(const struct mount_entry *entry, const char *name);
/* Who made a FUSE mount; root for any other. */
uid_t mount_entry_owner(const struct mount_entry *entry);

#define AUTO_MOUNT_TABLE __attribute__((cleanup(mount_table_clear)))
