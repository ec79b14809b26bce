/* Makes one thread act as a caller. */
#pragma once

#include <linux/capability.h>

#include "cache/caller.h"

/* The daemon's own. Constant once read. */
struct identity {
        uid_t uid;
        gid_t gid;
        size_t group_count;
        gid_t *groups;
        struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3];
};

/* What identity_assume() changed. All zeros is nothing. */
struct disguise {
        bool gid;
        bool user; /* the uid, the groups and the capabilities */
};

int identity_read(struct identity *own);
void identity_clear(struct identity *own);

/* Whether acting for this caller takes their uid and groups. A daemon that is not root can only be
 * itself. Root keeps the daemon's groups and capabilities, which spares a read of /proc. */
bool identity_differs(const struct identity *own, const struct caller *caller);
/* Call identity_restore() afterwards, also after an error. */
int identity_assume(const struct identity *own, struct caller *caller, struct disguise *disguise);
void identity_restore(const struct identity *own, struct disguise *disguise);

/* Sets the umask of this thread alone, and returns the one to put back with identity_reset_umask().
 * Where a sandbox forbids that, the mask is applied to *mode instead. */
int identity_set_umask(mode_t mask, mode_t *mode);
void identity_reset_umask(int previous);
