/* Where a cache goes when no --cache is given. */
#pragma once

#include <limits.h>

/* The folder that holds this user's caches, one for each source. It need not exist. Gives -ENOENT
 * for a user without a home folder, and -ENAMETOOLONG. */
int cache_home(char path[PATH_MAX]);
