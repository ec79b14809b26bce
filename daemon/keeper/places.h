/* The three places of a mount: the source, the mount point and the cache folders. */
#pragma once

#include "base/settings.h"
#include "cache/source.h"

/* Makes the settings' paths absolute and free of symlinks, adds the default cache folder, clears a
 * dead mount, refuses places that cannot work, and claims the cache as store_claim() does. */
int places_claim(struct settings *settings, struct source_identity *identity, int *disk_fds,
                 struct failure *failure);
