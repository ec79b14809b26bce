#include "rig.h"

#include <unistd.h>

struct rig rig;

void rig_init(unsigned disk_count)
{
        rig = (struct rig){.settings = {.source = "/shared/data",
                                        .cache_count = disk_count,
                                        .size_bytes = 16 * MIB},
                           .identity = {"/shared", "nfs"}};
        for (unsigned i = 0; i < disk_count; i++)
                snprintf(rig.settings.caches[i], PATH_MAX, "%s/caches/%u", unit_folder(), i);
}

int rig_claim(void)
{
        return store_claim(&rig.settings, &rig.identity, rig.fds, &rig.failure);
}

void rig_open(void)
{
        ck_assert_int_eq(rig_claim(), 0);
        ck_assert_int_eq(store_open(&rig.settings, rig.fds, &rig.identity, &rig.store, NULL), 0);
}

void rig_close(void)
{
        store_close(rig.store);
        rig.store = NULL;
        for (unsigned i = 0; i < rig.settings.cache_count; i++)
                close(rig.fds[i]);
}

const char *rig_path(const char *name)
{
        static char path[2 * PATH_MAX];

        snprintf(path, sizeof(path), "%s/%s", rig.settings.caches[0], name);
        return path;
}

void rig_write(const char *name, const char *text)
{
        FILE *file = fopen(rig_path(name), "we");

        ck_assert_ptr_nonnull(file);
        fputs(text, file);
        ck_assert_int_eq(fclose(file), 0);
}
