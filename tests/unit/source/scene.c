#include "scene.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>

#include "base/cleanup.h"

struct scene scene;

void scene_mount(const char *path)
{
        ck_assert(mkdir(path, 0755) == 0 || errno == EEXIST);
        ck_assert_int_eq(mount("scene", path, "tmpfs", 0, "mode=1777"), 0);
}

static void set_up(void)
{
        static gid_t groups[] = {GROUP_ID};
        AUTO_FREE char *folder = realpath(unit_folder(), NULL);
        struct source_identity identity;

        ck_assert_int_eq(unshare(CLONE_NEWNS), 0);
        ck_assert_int_eq(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL), 0);
        (void)snprintf(scene.path, sizeof(scene.path), "%s/source", folder);
        scene_mount(scene.path);
        ck_assert_int_eq(chdir(scene.path), 0);
        umask(0);
        ck_assert_int_eq(source_identify(scene.path, &identity), 0);
        ck_assert_int_eq(source_create(scene.path, &identity, &scene.counters, &scene.source), 0);
        scene.user = (struct caller){USER_ID, USER_ID, 0, true, ARRAY_LENGTH(groups), groups};
        scene.other = (struct caller){.uid = OTHER_ID, .gid = OTHER_ID};
}

static void tear_down(void)
{
        ck_assert_uint_eq(source_open_files(scene.source), 0);
        source_destroy(scene.source);
}

bool scene_attach(TCase *tests)
{
        if (geteuid() != 0) {
                puts("skipped: these tests mount and act as other users, which needs root");
                return false;
        }
        tcase_add_checked_fixture(tests, set_up, tear_down);
        return true;
}

void scene_write(const char *path, const char *text, mode_t mode)
{
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);

        ck_assert_int_ge(fd, 0);
        ck_assert_int_eq(write(fd, text, strlen(text)), strlen(text));
}

struct stat scene_stat(const char *path)
{
        struct stat status;

        ck_assert_int_eq(source_stat(scene.source, &scene.root, at(path), &status), 0);
        return status;
}

int scene_open(struct caller *caller, const char *path, int flags, struct source_file **file)
{
        struct source_opening opening = {.flags = flags, .mode = 0666, .umask = 027};
        AUTO_SOURCE_FILE struct source_file *unwanted = NULL;
        struct stat status;

        return source_open(scene.source, caller, path, &opening, file ? file : &unwanted, &status);
}
