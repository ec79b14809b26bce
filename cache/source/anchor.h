/* Keeps hold of the source's root for as long as it is mounted and in use. */
#pragma once

#include "cache/source.h"

struct anchor;

/* One opening of the root. Constant, but for its count. */
struct root {
        atomic_uint references;
        int fd;
        int mount_id;
        dev_t device;
        bool reads_directly; /* Its filesystem takes O_DIRECT reads of any alignment. */
        bool opens_by_name;  /* Its server looks a name up anew in each open. */
};

int anchor_create(const char *path, const struct source_identity *identity, struct anchor **anchor);
/* Takes NULL. */
void anchor_destroy(struct anchor *anchor);
/* Never blocks, and may lag by a second. */
bool anchor_is_absent(struct anchor *anchor);
/* The same without the lag: -EHOSTDOWN if it is absent. */
int anchor_check_presence(struct anchor *anchor);

/* Call it as the daemon: callers need no permission on the folders above the root. */
int anchor_get_root(struct anchor *anchor, struct root **root);
/* Takes NULL. */
void anchor_put_root(struct root *root);
/* The root may have gone stale, so the next call opens it again. */
void anchor_doubt_root(struct anchor *anchor);

/* -ELOOP for a path that leads into an emberfs mount, -EACCES into another user's FUSE mount. */
int anchor_check_path(struct anchor *anchor, const char *path);
/* What to XOR into the inode numbers of the filesystem that fd, with this st_dev, is on (S3). */
int anchor_inode_tag(struct anchor *anchor, const struct root *root, int fd, dev_t device,
                     uint64_t *tag);
