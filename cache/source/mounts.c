#include "mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"

static void identify(const struct mount_entry *entry, struct source_identity *identity)
{
        *identity = (struct source_identity){0};
        (void)snprintf(identity->mountpoint, sizeof(identity->mountpoint), "%s",
                       entry ? entry->mountpoint : "/");
        (void)snprintf(identity->type, sizeof(identity->type), "%s", entry ? entry->type : "");
}

int source_identify(const char *path, struct source_identity *identity)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        int result = mount_table_read(&table);

        if (result < 0)
                return result;
        identify(mount_table_find(&table, path), identity);
        return 0;
}

static bool is_nfs(const char *type)
{
        return strcmp(type, "nfs") == 0 || strcmp(type, "nfs4") == 0;
}

static enum presence presence_of(const struct mount_entry *entry,
                                 const struct source_identity *wanted)
{
        struct source_identity found;

        identify(entry, &found);
        if (strcmp(found.type, "autofs") == 0)
                return PRESENCE_AUTOMOUNTED;
        if (strcmp(found.mountpoint, wanted->mountpoint) != 0) {
                /* An NFS client mounts and expires the server's inner filesystems by itself. */
                bool inner = is_nfs(found.type) && is_nfs(wanted->type) &&
                             path_is_within(wanted->mountpoint, found.mountpoint);

                return inner ? PRESENCE_AUTOMOUNTED : PRESENCE_ABSENT;
        }
        if (strcmp(found.type, wanted->type) == 0 || (is_nfs(found.type) && is_nfs(wanted->type)))
                return PRESENCE_MOUNTED;
        return PRESENCE_ABSENT;
}

static void forget_table(struct mounts *mounts)
{
        free(take_pointer(&mounts->submounts));
        mounts->submount_count = 0;
        mount_table_clear(&mounts->table);
}

/* Whoever serves the source itself could forge anything already. */
static int refusal_of(const struct mount_entry *entry, const struct mount_entry *source_entry)
{
        uid_t owner = mount_entry_owner(entry);

        if (mount_entry_is_emberfs(entry))
                return -ELOOP;
        if (owner == 0 || owner == getuid() ||
            (source_entry && owner == mount_entry_owner(source_entry)))
                return 0;
        return -EACCES;
}

static int find_submounts(struct mounts *mounts, const struct mount_entry *source_entry)
{
        const char *source = mounts->source_path;
        size_t prefix_length = source[1] ? strlen(source) : 0;

        mounts->submounts = calloc(mounts->table.count + 1, sizeof(struct submount));
        if (!mounts->submounts)
                return -ENOMEM;
        for (size_t i = 0; i < mounts->table.count; i++) {
                const struct mount_entry *entry = &mounts->table.entries[i];

                if (path_is_within(entry->mountpoint, source) &&
                    strcmp(entry->mountpoint, source) != 0)
                        mounts->submounts[mounts->submount_count++] =
                                (struct submount){entry->mountpoint + prefix_length, entry->device,
                                                  refusal_of(entry, source_entry)};
        }
        return 0;
}

int mounts_update(struct mounts *mounts)
{
        struct pollfd changes = {.fd = mounts->changes_fd, .events = POLLPRI};

        if (poll(&changes, 1, 0) == 0 && !mounts->outdated)
                return 0;

        /* poll() tells of a change only once, so a failure must be remembered. */
        mounts->outdated = true;
        forget_table(mounts);
        int result = mount_table_read(&mounts->table);
        if (result < 0)
                return result;

        const struct mount_entry *entry = mount_table_find(&mounts->table, mounts->source_path);
        result = find_submounts(mounts, entry);
        if (result < 0)
                return result;
        mounts->presence = presence_of(entry, mounts->identity);
        mounts->mount_id = entry ? entry->id : -1;
        mounts->outdated = false;
        return 0;
}

int mounts_init(struct mounts *mounts, const char *source_path,
                const struct source_identity *identity)
{
        *mounts = (struct mounts){.source_path = source_path,
                                  .identity = identity,
                                  .changes_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC),
                                  .outdated = true};
        return mounts->changes_fd < 0 ? -errno : 0;
}

void mounts_clear(struct mounts *mounts)
{
        forget_table(mounts);
        cleanup_close(&mounts->changes_fd);
}

int mounts_check_path(const struct mounts *mounts, const char *path)
{
        for (size_t i = 0; i < mounts->submount_count; i++)
                if (mounts->submounts[i].refusal && path_is_within(path, mounts->submounts[i].path))
                        return mounts->submounts[i].refusal;
        return 0;
}

const struct submount *mounts_find_device(const struct mounts *mounts, dev_t device)
{
        const struct submount *first = NULL;

        for (size_t i = 0; i < mounts->submount_count; i++) {
                const struct submount *submount = &mounts->submounts[i];

                if (submount->device == device &&
                    (!first || strcmp(submount->path, first->path) < 0))
                        first = submount;
        }
        return first;
}

/* statx() tells the same, but only since Linux 5.8. */
int mounts_id_of(int fd)
{
        static const char field[] = "mnt_id:";
        char path[64];
        char text[256] = "";

        (void)snprintf(path, sizeof(path), "/proc/thread-self/fdinfo/%d", fd);
        AUTO_CLOSE int information = open(path, O_RDONLY | O_CLOEXEC);
        if (information < 0 || read(information, text, sizeof(text) - 1) < 0)
                return -errno;

        const char *found = strstr(text, field);
        return found ? (int)strtol(found + strlen(field), NULL, 10) : -EIO;
}
