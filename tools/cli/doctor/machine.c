/* Checks of the kernel and of a process. They read only /proc, /sys and /dev, so none can hang. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/io_uring.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "base/log.h"
#include "base/path.h"
#include "base/units.h"
#include "checks.h"

#define RELEASE(major, minor) ((major)*1000L + (minor))
#define ENOUGH_DESCRIPTORS 65536
#define ENOUGH_READ_AHEAD_KIB 1024

/* The number that follows the label at the start of a line. */
static int read_number(const char *path, const char *label, int base, uint64_t *number)
{
        FILE *file = fopen(path, "re");
        char line[256];
        int error = -ENODATA;

        if (!file)
                return -errno;
        while (error < 0 && fgets(line, sizeof(line), file)) {
                if (strncmp(line, label, strlen(label)) == 0) {
                        *number = strtoull(line + strlen(label), NULL, base);
                        error = 0;
                }
        }
        fclose(file);
        return error;
}

void check_kernel(json_t *findings)
{
        const struct topic topic = {findings, "kernel", NULL};
        struct utsname system = {0};
        char *rest;
        long release;

        uname(&system);
        release = RELEASE(strtol(system.release, &rest, 10), 0);
        release += *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
        if (release < RELEASE(4, 20))
                findings_add(&topic, LEVEL_PROBLEM, "boot Linux 4.20 or later, and best 6.9",
                             "Linux %s is too old, unless its vendor has brought FUSE up to date",
                             system.release);
        else if (release < RELEASE(6, 9))
                findings_add(&topic, LEVEL_WARNING, "boot Linux 6.9 or later",
                             "Linux %s has no FUSE passthrough, so the daemon serves every read",
                             system.release);
        else
                findings_add(&topic, LEVEL_OK, NULL, "Linux %s is new enough for passthrough",
                             system.release);
}

static void check_device(json_t *findings)
{
        const struct topic topic = {findings, "fuse", "/dev/fuse"};
        AUTO_CLOSE int fd = open(topic.path, O_RDWR | O_CLOEXEC);

        if (fd >= 0)
                findings_add(&topic, LEVEL_OK, NULL, "can be opened");
        else
                findings_add(&topic, LEVEL_PROBLEM,
                             errno == EACCES
                                     ? "mount as root, or have root run 'chmod 666 /dev/fuse'"
                                     : "run 'modprobe fuse', or give the container that device",
                             "%s", error_text(errno));
}

static void check_io_uring(json_t *findings)
{
        const struct topic topic = {findings, "io_uring", NULL};
        struct io_uring_params ring = {0};
        AUTO_CLOSE int fd = (int)syscall(SYS_io_uring_setup, 2, &ring);

        if (fd >= 0 && (ring.features & IORING_FEAT_EXT_ARG))
                findings_add(&topic, LEVEL_OK, NULL, "available");
        else
                findings_add(&topic, LEVEL_NOTE, IO_URING_REMEDY,
                             "%s, so threads do the cache's I/O",
                             fd < 0 ? error_text(errno) : "too old");
}

static bool is_on_path(const char *program)
{
        const char *folders = getenv("PATH");
        char path[PATH_BYTES];

        for (folders = folders ? folders : "/bin:/usr/bin"; *folders; folders += *folders == ':') {
                int length = (int)strcspn(folders, ":");

                snprintf(path, sizeof(path), "%.*s/%s", length, folders, program);
                if (access(path, X_OK) == 0)
                        return true;
                folders += length;
        }
        return false;
}

static int read_process(pid_t pid, const char *file, const char *label, int base, uint64_t *number)
{
        char path[64];

        if (pid == getpid())
                snprintf(path, sizeof(path), "/proc/self/%s", file);
        else
                snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
        return read_number(path, label, base, number);
}

static void note_unseen(const struct topic *topic)
{
        findings_add(topic, LEVEL_NOTE, "run this as root, in the daemon's PID namespace",
                     "the daemon's process cannot be seen from here");
}

static void check_privileges(json_t *findings, const char *mountpoint, pid_t pid)
{
        const struct topic topic = {findings, "privileges", mountpoint};
        const uint64_t identity = 1U << CAP_SETUID | 1U << CAP_SETGID;
        uint64_t held = 0, user = 0;

        if (read_process(pid, "status", "CapEff:", 16, &held) < 0 ||
            read_process(pid, "status", "Uid:", 10, &user) < 0)
                note_unseen(&topic);
        else if (user != 0 && !mountpoint && !is_on_path("fusermount3"))
                findings_add(&topic, LEVEL_PROBLEM, "install fuse3, or mount as root",
                             "an ordinary user mounts with fusermount3, which is not on PATH");
        else if (user != 0)
                findings_add(&topic, LEVEL_WARNING, "mount as root",
                             "an ordinary user's mount has no passthrough");
        else if (!(held & 1U << CAP_SYS_ADMIN))
                findings_add(&topic, LEVEL_PROBLEM, "give the container or unit CAP_SYS_ADMIN",
                             "root lacks CAP_SYS_ADMIN, which mounting and passthrough need");
        else if ((held & identity) != identity)
                findings_add(&topic, LEVEL_PROBLEM,
                             "give the container or unit CAP_SETUID and CAP_SETGID",
                             "root cannot act as other users on the source");
        else
                findings_add(&topic, LEVEL_OK, NULL, "root, able to mount and to act as each user");
}

static void judge_descriptors(const struct topic *topic, uint64_t limit)
{
        if (limit >= ENOUGH_DESCRIPTORS)
                findings_add(topic, LEVEL_OK, NULL, "the daemon may open %s",
                             units_count(limit).text);
        else
                findings_add(topic, LEVEL_WARNING,
                             "raise the hard limit before mounting: 'ulimit -Hn 1048576', or "
                             "LimitNOFILE= in a unit",
                             "the daemon may open only %s, and each writer and lock holder takes "
                             "one",
                             units_count(limit).text);
}

void check_machine(json_t *findings)
{
        check_device(findings);
        check_io_uring(findings);
        check_privileges(findings, NULL, getpid());
        descriptors_raise_limit(); /* as the daemon would */
        judge_descriptors(&(struct topic){findings, "descriptors", NULL}, descriptors_limit());
}

void check_process(json_t *findings, const char *mountpoint, pid_t keeper)
{
        const struct topic topic = {findings, "descriptors", mountpoint};
        uint64_t limit = 0;

        check_privileges(findings, mountpoint, keeper);
        if (read_process(keeper, "limits", "Max open files", 10, &limit) < 0)
                note_unseen(&topic);
        else
                judge_descriptors(&topic, limit);
}

void check_read_ahead(json_t *findings, const struct mount_entry *mount)
{
        const struct topic topic = {findings, "read-ahead", mount->mountpoint};
        char path[80], remedy[160];
        uint64_t size_kib = 0;
        int error;

        snprintf(path, sizeof(path), "/sys/class/bdi/%u:%u/read_ahead_kb", major(mount->device),
                 minor(mount->device));
        snprintf(remedy, sizeof(remedy), "as root, run 'echo %d > %s'", ENOUGH_READ_AHEAD_KIB,
                 path);
        error = read_number(path, "", 10, &size_kib);
        if (error < 0)
                findings_add(&topic, LEVEL_NOTE, "mount /sys", "cannot read %s: %s", path,
                             error_text(error));
        else if (size_kib < ENOUGH_READ_AHEAD_KIB)
                findings_add(&topic, LEVEL_WARNING, remedy,
                             "only %s, which slows reads in order that the daemon serves",
                             units_size(size_kib * KIB).text);
        else
                findings_add(&topic, LEVEL_OK, NULL, "%s", units_size(size_kib * KIB).text);
}
