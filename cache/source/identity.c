#include "identity.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/log.h"

#ifdef SYS_setgroups32
#define SETGROUPS SYS_setgroups32
#else
#define SETGROUPS SYS_setgroups
#endif

/* glibc's setgroups() changes every thread. */
static bool set_groups(size_t count, const gid_t *groups)
{
        return syscall(SETGROUPS, count, groups) == 0;
}

/* These two report no error, so the result is read back. */
static bool set_uid(uid_t uid)
{
        setfsuid(uid);
        return (uid_t)setfsuid((uid_t)-1) == uid;
}

static bool set_gid(gid_t gid)
{
        setfsgid(gid);
        return (gid_t)setfsgid((gid_t)-1) == gid;
}

/* setfsuid() leaves some that a filesystem honours: CAP_SYS_RESOURCE passes quotas, and
 * CAP_SYS_ADMIN reads trusted xattrs. */
static bool set_capabilities(const struct identity *own, bool effective)
{
        struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
        struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

        memcpy(sets, own->capabilities, sizeof(sets));
        for (size_t i = 0; !effective && i < ARRAY_LENGTH(sets); i++)
                sets[i].effective = 0;
        return syscall(SYS_capset, &header, sets) == 0;
}

int identity_read(struct identity *own)
{
        struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
        int count = getgroups(0, NULL);

        *own = (struct identity){.uid = geteuid(), .gid = getegid()};
        if (count < 0 || syscall(SYS_capget, &header, own->capabilities) < 0)
                return -errno;
        own->groups = calloc((size_t)count + 1, sizeof(gid_t));
        if (!own->groups)
                return -ENOMEM;
        count = getgroups(count, own->groups);
        if (count < 0)
                return -errno;
        own->group_count = (size_t)count;
        return 0;
}

void identity_clear(struct identity *own)
{
        free(take_pointer(&own->groups));
}

bool identity_differs(const struct identity *own, const struct caller *caller)
{
        return own->uid == 0 && caller->uid != 0;
}

int identity_assume(const struct identity *own, struct caller *caller, struct disguise *disguise)
{
        if (own->uid == 0 && caller->gid != own->gid) {
                disguise->gid = true;
                if (!set_gid(caller->gid))
                        return -EPERM;
        }
        if (!identity_differs(own, caller))
                return 0;

        int result = caller_load_groups(caller);
        if (result < 0)
                return result;
        if (!set_groups(caller->group_count, caller->groups))
                return -errno;
        disguise->user = true;
        return set_uid(caller->uid) && set_capabilities(own, false) ? 0 : -EPERM;
}

void identity_restore(const struct identity *own, struct disguise *disguise)
{
        bool restored = !disguise->user || (set_uid(own->uid) && set_capabilities(own, true) &&
                                            set_groups(own->group_count, own->groups));

        /* Going on would serve the next caller as this one. The keeper starts a new worker. */
        if (!restored || (disguise->gid && !set_gid(own->gid))) {
                log_error("a thread cannot take back the daemon's identity; restarting");
                abort();
        }
        *disguise = (struct disguise){0};
}

int identity_set_umask(mode_t mask, mode_t *mode)
{
        mask &= ACCESSPERMS;
        /* Each time, since a thread that this one has started shares its umask again. */
        if (unshare(CLONE_FS) == 0)
                return (int)umask(mask);
        *mode &= ~mask;
        return -1;
}

void identity_reset_umask(int previous)
{
        if (previous >= 0)
                umask((mode_t)previous);
}
