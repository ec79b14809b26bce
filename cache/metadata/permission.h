/* Decides access from a record alone, as the kernel would. Calls nothing on the source. */
#pragma once

#include "cache/caller.h"
#include "record.h"

#define XATTR_POSIX_ACL "system.posix_acl_access"

/* What protects a file. Stored by number. */
enum guard {
        GUARD_POSIX,  /* owner, mode and POSIX ACL */
        GUARD_OPAQUE, /* something that only the source can judge */
};

enum permission {
        PERMISSION_GRANTED,
        PERMISSION_REFUSED,
        PERMISSION_NEEDS_GUARD, /* The record has no FACT_GUARD yet. */
        PERMISSION_NEEDS_SOURCE,
};

/* mask has R_OK, X_OK or both. Reads the caller's groups only if they make a difference. */
enum permission permission_decide(const struct record *record, struct caller *caller, int mask);
/* False also where the record cannot tell. */
bool permission_for_everyone(const struct record *record, int mask);
bool permission_is_opaque(const struct record *record);
/* Reads the caller's groups. */
int permission_asker(struct caller *caller, struct asker *asker);
