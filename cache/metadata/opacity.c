#include "opacity.h"

#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/path.h"

void opacity_init(struct opacity *opacity, const char *root)
{
        *opacity = (struct opacity){.root = root};
        pthread_mutex_init(&opacity->lock, NULL);
}

void opacity_clear(struct opacity *opacity)
{
        mount_table_clear(&opacity->mounts);
        pthread_mutex_destroy(&opacity->lock);
}

static bool opacity_of_mount(const struct mount_entry *mount)
{
        static const char *const types[] = {"afs", "cifs", "smb3"};

        for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
                if (strcmp(mount->type, types[i]) == 0)
                        return true;
        return strstr(mount->super_options, "sec=krb5") ||
               strstr(mount->super_options, "flvr=krb5");
}

bool opacity_covers(struct opacity *opacity, const char *path)
{
        char whole[2 * PATH_BYTES];
        int64_t now_ns = clock_monotonic_ns();
        AUTO_LOCK(&opacity->lock);

        if (!opacity->mounts.count || now_ns - opacity->read_ns > SECOND_NS) {
                mount_table_clear(&opacity->mounts);
                opacity->read_ns = now_ns;
                if (mount_table_read(&opacity->mounts) < 0)
                        return true;
        }
        (void)snprintf(whole, sizeof(whole), "%s%s",
                       opacity->root[1] || !path[1] ? opacity->root : "", path[1] ? path : "");

        const struct mount_entry *mount = mount_table_find(&opacity->mounts, whole);
        return mount && opacity_of_mount(mount);
}
