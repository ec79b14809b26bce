/* Symlinks on the way to a path. A client cannot follow them: it makes no call on the mount. */
#pragma once

#include "base/path.h"
#include "cache/cache.h"

/* Follows them as the caller, the last part too; flags apply to reading them. Gives -EXDEV if one
 * leads out of the mount. A part that cannot be looked up stays, for the operation to report. */
int links_follow(struct cache *cache, struct caller *caller, const char *path, unsigned flags,
                 char resolved[PATH_BYTES]);
