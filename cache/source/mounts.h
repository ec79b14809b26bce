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
        bool is_emberfs;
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

/* Whether a walk to this path would enter an emberfs mount, which may be waiting for us. */
bool mounts_lead_to_emberfs(const struct mounts *mounts, const char *path);
/* Where this device is mounted within the source, or NULL. Of several, always the same one. */
const char *mounts_path_of(const struct mounts *mounts, dev_t device);
/* The id of the mount that a descriptor is on. */
int mounts_id_of(int fd);
