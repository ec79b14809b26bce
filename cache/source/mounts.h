/* What the mount table says of the source. The user locks. Nothing here calls the source. */
#pragma once

#include "base/mount_table.h"
#include "cache/source.h"

enum presence {
        PRESENCE_MOUNTED,
        PRESENCE_AUTOMOUNTED, /* Not mounted, but a walk to it will mount it. */
        PRESENCE_ABSENT,
};

struct submount {
        const char *path; /* within the source */
        dev_t device;
        /* -ELOOP for an emberfs mount, which may be waiting for us. -EACCES for another user's FUSE
         * mount, which could forge the inode numbers and times that key the cache. Else 0. */
        int refusal;
};

struct mounts {
        const char *source_path;
        const struct source_identity *identity;
        int changes_fd;
        bool outdated;
        struct mount_table table;
        enum presence presence;
        int mount_id; /* -1 in a chroot, whose own mount the table leaves out */
        struct submount *submounts;
        size_t submount_count;
};

/* The path and the identity must outlive it. Call mounts_clear() also after an error. */
int mounts_init(struct mounts *mounts, const char *source_path,
                const struct source_identity *identity);
void mounts_clear(struct mounts *mounts);
/* Costs one poll() unless the table has changed. */
int mounts_update(struct mounts *mounts);

/* The refusal of a submount that a walk to this path would enter, or 0. */
int mounts_check_path(const struct mounts *mounts, const char *path);
/* This device's mount within the source, or NULL. Of several, always the same one. */
const struct submount *mounts_find_device(const struct mounts *mounts, dev_t device);
/* The id of the mount that a descriptor is on. */
int mounts_id_of(int fd);
