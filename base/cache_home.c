#include "base/cache_home.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int cache_home(char path[PATH_MAX])
{
        const char *base = geteuid() == 0 ? "/var/cache" : getenv("XDG_CACHE_HOME"), *below = "";

        if (!base || base[0] != '/') {
                base = getenv("HOME");
                below = "/.cache";
        }
        if (!base || base[0] != '/') {
                const struct passwd *user = getpwuid(geteuid());

                base = user ? user->pw_dir : NULL;
        }
        if (!base)
                return -ENOENT;
        return snprintf(path, PATH_MAX, "%s%s/emberfs", base, below) < PATH_MAX ? 0 : -ENAMETOOLONG;
}
