/* A1: a root is handed out only while the mount table shows its mount at the source's path.
 * A2: an idle root is closed, since its descriptor keeps the source from being unmounted.
 * A3: no call on the source, close() included, is made under the lock. */
#include "anchor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/statfs.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "base/pool.h"
#include "base/table.h"
#include "mounts.h"
#include "resolve.h"

#ifndef FUSE_SUPER_MAGIC /* before Linux 5.17 */
#define FUSE_SUPER_MAGIC 0x65735546
#endif

#define IDLE_NS (500 * MILLISECOND_NS)

struct anchor {
        char path[PATH_BYTES];
        struct source_identity identity;
        pthread_t janitor;
        atomic_bool absent;

        pthread_mutex_t lock; /* for all that follows */
        pthread_cond_t stop;
        bool stopping;
        struct mounts mounts;
        struct root *root;
        bool used; /* since the janitor's last round */
};

void anchor_put_root(struct root *root)
{
        if (!root || atomic_fetch_sub(&root->references, 1) != 1)
                return;
        cleanup_close(&root->fd);
        free(root);
}

static void root_cleanup(struct root **root)
{
        anchor_put_root(*root);
}

/* Declare it before AUTO_LOCK, so that it is put after the unlock (A3). */
#define AUTO_ROOT __attribute__((cleanup(root_cleanup)))

static bool is_current(const struct anchor *anchor, const struct root *root)
{
        return anchor->mounts.presence == PRESENCE_MOUNTED &&
               (anchor->mounts.mount_id < 0 || anchor->mounts.mount_id == root->mount_id);
}

static int update(struct anchor *anchor, struct root **lost)
{
        int result = mounts_update(&anchor->mounts);

        if (result < 0)
                return result;
        anchor->absent = anchor->mounts.presence == PRESENCE_ABSENT;
        if (anchor->root && !is_current(anchor, anchor->root))
                *lost = take_pointer(&anchor->root);
        return anchor->absent ? -EHOSTDOWN : 0;
}

static bool janitor_round(struct anchor *anchor)
{
        AUTO_ROOT struct root *lost = NULL;
        AUTO_LOCK(&anchor->lock);
        int64_t deadline_ns = clock_monotonic_ns() + IDLE_NS;

        (void)update(anchor, &lost);
        if (!lost && anchor->root && !anchor->used && anchor->root->references == 1)
                lost = take_pointer(&anchor->root);
        anchor->used = false;
        while (!lost && !anchor->stopping)
                if (!clock_condition_wait(&anchor->stop, &anchor->lock, deadline_ns))
                        break;
        return !anchor->stopping;
}

static void *run_janitor(void *anchor)
{
        while (janitor_round(anchor))
                continue;
        return NULL;
}

static void anchor_free(struct anchor *anchor)
{
        anchor_put_root(anchor->root);
        mounts_clear(&anchor->mounts);
        pthread_cond_destroy(&anchor->stop);
        pthread_mutex_destroy(&anchor->lock);
        free(anchor);
}

int anchor_create(const char *path, const struct source_identity *identity, struct anchor **anchor)
{
        if (!path_is_valid(path))
                return -EINVAL;

        struct anchor *made = calloc(1, sizeof(*made));
        if (!made)
                return -ENOMEM;
        (void)snprintf(made->path, sizeof(made->path), "%s", path);
        made->identity = *identity;
        pthread_mutex_init(&made->lock, NULL);
        clock_condition_init(&made->stop);

        int result = mounts_init(&made->mounts, made->path, &made->identity);
        if (result == 0)
                result = thread_start(&made->janitor, "source-janitor", run_janitor, made);
        if (result < 0) {
                anchor_free(made);
                return result;
        }
        *anchor = made;
        return 0;
}

void anchor_destroy(struct anchor *anchor)
{
        if (!anchor)
                return;
        pthread_mutex_lock(&anchor->lock);
        anchor->stopping = true;
        pthread_cond_signal(&anchor->stop);
        pthread_mutex_unlock(&anchor->lock);
        pthread_join(anchor->janitor, NULL);
        anchor_free(anchor);
}

bool anchor_is_absent(struct anchor *anchor)
{
        return anchor->absent;
}

int anchor_check_presence(struct anchor *anchor)
{
        AUTO_ROOT struct root *lost = NULL;
        AUTO_LOCK(&anchor->lock);

        return update(anchor, &lost);
}

static int open_root(const struct anchor *anchor, struct root *root)
{
        const char *type = anchor->identity.type;
        AUTO_CLOSE int top = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
        struct stat status;

        if (top < 0)
                return -errno;
        /* A user may own a folder above the root, and may have swapped it for a symlink. */
        root->fd = resolve_open(top, anchor->path, O_PATH | O_DIRECTORY, 0);
        if (root->fd == -ENOENT || root->fd == -ENOTDIR || root->fd == -ELOOP)
                return -EHOSTDOWN;
        if (root->fd < 0)
                return root->fd;
        root->mount_id = mounts_id_of(root->fd);
        if (root->mount_id < 0)
                return root->mount_id;

        int result = resolve_peek(root->fd, &status);
        if (result < 0)
                return result;
        root->device = status.st_dev;
        root->opens_by_name = strcmp(type, "nfs4") == 0;
        root->reads_directly = root->opens_by_name || strcmp(type, "nfs") == 0 ||
                               strcmp(type, "fuse") == 0 || strstr(type, "fuse.") == type;
        return 0;
}

/* Sets *root to the current one, if any. A candidate that is current fills a vacancy. */
static int share_root(struct anchor *anchor, struct root *candidate, struct root **root)
{
        AUTO_ROOT struct root *lost = NULL;
        AUTO_LOCK(&anchor->lock);
        int result = update(anchor, &lost);

        if (result < 0)
                return result;
        if (!anchor->root && candidate && is_current(anchor, candidate)) {
                candidate->references++;
                anchor->root = candidate;
        }
        if (anchor->root)
                anchor->root->references++;
        anchor->used = true;
        *root = anchor->root;
        return 0;
}

int anchor_get_root(struct anchor *anchor, struct root **root)
{
        int result = share_root(anchor, NULL, root);

        if (result < 0 || *root)
                return result;

        AUTO_ROOT struct root *candidate = malloc(sizeof(*candidate));
        if (!candidate)
                return -ENOMEM;
        *candidate = (struct root){.references = 1, .fd = -1};
        result = open_root(anchor, candidate);
        if (result == 0)
                result = share_root(anchor, candidate, root);
        return result == 0 && !*root ? -EHOSTDOWN : result;
}

void anchor_doubt_root(struct anchor *anchor)
{
        pthread_mutex_lock(&anchor->lock);
        struct root *doubted = take_pointer(&anchor->root);
        pthread_mutex_unlock(&anchor->lock);
        anchor_put_root(doubted);
}

int anchor_check_path(struct anchor *anchor, const char *path)
{
        AUTO_LOCK(&anchor->lock);
        int result = anchor->mounts.outdated ? mounts_update(&anchor->mounts) : 0;

        return result < 0 ? result : mounts_check_path(&anchor->mounts, path);
}

/* Never 0, and tagged numbers stay positive for programs that take them as signed. */
static uint64_t tag_from(const void *bytes, size_t length)
{
        return hash_bytes(bytes, length, 0) >> 2 | UINT64_C(1) << 62;
}

static int submount_tag(struct anchor *anchor, dev_t device, uint64_t *tag)
{
        AUTO_LOCK(&anchor->lock);
        /* The call that met this device may have had it automounted. */
        int result = mounts_update(&anchor->mounts);
        const struct submount *submount = mounts_find_device(&anchor->mounts, device);

        if (result < 0 || !submount)
                return result;
        *tag = tag_from(submount->path, strlen(submount->path));
        /* The check of the path misses a mount that was made, or moved by a rename, since. */
        return submount->refusal;
}

int anchor_inode_tag(struct anchor *anchor, const struct root *root, int fd, dev_t device,
                     uint64_t *tag)
{
        struct statfs own, other;

        *tag = 0;
        if (device == root->device)
                return 0;

        int result = submount_tag(anchor, device, tag);
        if (result < 0 || *tag != 0)
                return result;

        /* A btrfs subvolume has its own inode numbers but no mount. Its fsid is stable. */
        if (fstatfs(root->fd, &own) < 0 || fstatfs(fd, &other) < 0)
                return -errno;
        /* A FUSE mount that was moved in or has just been detached: its owner is unknown. */
        if (other.f_type == FUSE_SUPER_MAGIC)
                return -EACCES;
        if (memcmp(&own.f_fsid, &other.f_fsid, sizeof(own.f_fsid)) != 0)
                *tag = tag_from(&other.f_fsid, sizeof(other.f_fsid));
        return 0;
}
