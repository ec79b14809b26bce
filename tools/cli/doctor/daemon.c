/* Checks of what a running daemon says about itself. */
#include <inttypes.h>
#include <string.h>

#include "../call.h"
#include "../output.h"
#include "base/cleanup.h"
#include "checks.h"

json_t *look_at_daemon(const void *mount)
{
        const struct location location = {.mount = mount, .path = "/"};
        const struct call call = {.location = &location,
                                  .subject = location.mount->mountpoint,
                                  .request = "stats",
                                  .repeatable = true};
        struct ucred keeper = {0};
        json_t *stats = NULL;

        if (call_daemon(&call, &stats) != EXIT_DONE)
                return NULL;
        /* Unlike worker_pid, this is a number in our own PID namespace. */
        AUTO_CLOSE int fd = call_connect(mount, &keeper);

        json_object_set_new(stats, "keeper_pid", json_integer(fd < 0 ? 0 : keeper.pid));
        return stats;
}

static void check_health(const struct topic *topic, const json_t *stats)
{
        static const struct {
                const char *key;
                enum level level;
                const char *meaning;
                const char *remedy;
        } signs[] = {
                {"cache_suspended", LEVEL_PROBLEM, "the cache is off after repeated crashes",
                 "emberfs upgrade tries it again; if it recurs, mount with an empty --cache"},
                {"worker_restarts", LEVEL_WARNING, "a worker has died",
                 "see the system log for how, and report a crash"},
                {"damaged_files", LEVEL_WARNING, "cache files were damaged",
                 "run emberfs verify, check the disk, and find what else writes in the cache"},
                {"damaged_catalogs", LEVEL_WARNING, "a catalog was dropped",
                 "check the disk, and preload again"},
                {"policy_damaged", LEVEL_WARNING, "rules and pins may be lost",
                 "import the rules and pin again, then delete policy.db.damaged* in the cache"},
        };
        const char *version = text_at(stats, "version");

        if (strcmp(version, EMBERFS_VERSION) == 0)
                findings_add(topic, LEVEL_OK, NULL, "version %s answers", version);
        else
                findings_add(topic, LEVEL_NOTE, "run emberfs upgrade",
                             "version %s answers, but this command is " EMBERFS_VERSION, version);
        for (size_t i = 0; i < ARRAY_LENGTH(signs); i++)
                if (number_at(stats, signs[i].key))
                        findings_add(topic, signs[i].level, signs[i].remedy,
                                     "%s (%s is %" PRIu64 ")", signs[i].meaning, signs[i].key,
                                     number_at(stats, signs[i].key));
}

static void check_feature(const struct topic *topic, const char *reason, enum level level,
                          const char *remedy)
{
        if (!*reason)
                findings_add(topic, LEVEL_OK, NULL, "in use");
        else if (strstr(reason, "--no-"))
                findings_add(topic, LEVEL_NOTE, "mount without that option, unless it is meant",
                             "off: %s", reason);
        else
                findings_add(topic, level, remedy, "off: %s", reason);
}

void check_daemon(json_t *findings, const struct mount_entry *mount, const json_t *stats)
{
        const char *path = mount->mountpoint;

        check_health(&(struct topic){findings, "daemon", path}, stats);
        check_feature(&(struct topic){findings, "passthrough", path},
                      text_at(stats, "passthrough_reason"), LEVEL_WARNING,
                      "mount as root, on Linux 6.9 or later with CONFIG_FUSE_PASSTHROUGH, and "
                      "keep the cache on ext4 or xfs");
        check_feature(&(struct topic){findings, "io_uring", path},
                      text_at(stats, "io_uring_reason"), LEVEL_NOTE, IO_URING_REMEDY);
        check_process(findings, path, (pid_t)number_at(stats, "keeper_pid"));
}
