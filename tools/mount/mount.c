/* mount.emberfs, which mount(8) runs for `mount -t emberfs`, fstab and autofs. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path.h"
#include "helper.h"
#include "request.h"

#define USAGE "mount.emberfs SOURCE MOUNTPOINT [-fnsv] [-N NAMESPACE] [-o OPTION,...]"

struct invocation {
        const char *source;
        const char *mountpoint;
        const char *namespace;
        char options[32 * PATH_MAX];
        bool is_fake;
        bool is_unrecorded;
        bool is_sloppy;
        bool is_verbose;
};

static bool add_options(struct invocation *invocation, const char *options)
{
        size_t used = strlen(invocation->options), room = sizeof(invocation->options) - used;

        return (size_t)snprintf(invocation->options + used, room, ",%s", options) < room;
}

/* Takes the operands wherever they stand, even under POSIXLY_CORRECT. */
static bool read_invocation(struct invocation *invocation, int count, char **arguments)
{
        int letter;

        opterr = 0;
        while ((letter = getopt(count, arguments, "-fnsvN:o:t:")) != -1) {
                if (letter == '?' || (letter == 1 && invocation->mountpoint) ||
                    (letter == 'o' && !add_options(invocation, optarg)))
                        return false;
                if (letter == 1)
                        *(invocation->source ? &invocation->mountpoint : &invocation->source) =
                                optarg;
                if (letter == 'N')
                        invocation->namespace = optarg;
                invocation->is_fake |= letter == 'f';
                invocation->is_unrecorded |= letter == 'n';
                invocation->is_sloppy |= letter == 's';
                invocation->is_verbose |= letter == 'v';
        }
        return invocation->mountpoint && optind == count;
}

/* `mount -a` cannot tell where fstab says "none", or spells the source in another way. */
static bool is_mounted(const struct mount_table *table, const struct settings *settings)
{
        const struct mount_entry *entry = mount_table_at(table, settings->mountpoint);
        char real[PATH_MAX];

        return helper_find_keeper(entry) != 0 &&
               (strcmp(entry->source, settings->source) == 0 ||
                (realpath(settings->source, real) && strcmp(entry->source, real) == 0));
}

/* An automounter runs us in its own process group, for which it mounts nothing. */
static void trigger_automount(const struct mount_table *table, const char *path)
{
        const struct mount_entry *entry = mount_table_find(table, path);
        pid_t child = entry && strcmp(entry->type, "autofs") == 0 ? fork() : -1;

        if (child == 0)
                _exit(setsid() < 0 || open(path, O_PATH | O_DIRECTORY) < 0);
        if (child > 0)
                waitpid(child, NULL, 0);
}

/* Never from PATH: the two must be of one version. */
static void find_daemon(char program[PATH_MAX])
{
        /* Installed, and in a build tree. */
        static const char *const places[] = {"../bin/emberfsd", "../../daemon/emberfsd"};
        char folder[PATH_MAX] = "";

        if (readlink("/proc/self/exe", folder, sizeof(folder) - 1) > 0) {
                path_parent(folder, folder);
                for (size_t i = 0; i < ARRAY_LENGTH(places); i++)
                        if (path_join(program, folder, places[i]) == 0 &&
                            access(program, X_OK) == 0)
                                return;
        }
        snprintf(program, PATH_MAX, "%s", EMBERFS_DAEMON);
}

static enum helper_exit start_daemon(const struct request *request)
{
        char program[PATH_MAX], *arguments[ARRAY_LENGTH(request->arguments) + 1] = {program};
        int code;

        find_daemon(program);
        memcpy(arguments + 1, request->arguments, sizeof(request->arguments));
        code = helper_run(arguments);
        return code == 0 ? HELPER_DONE : code < 0 ? HELPER_SYSTEM_ERROR : HELPER_FAILED;
}

/* umount(8) takes the type from statfs(), which says only "fuse", and so misses our helper, unless
 * mount(8) has a record of the mount. That keeps one only for options of its own, such as x-*. */
static void record(const struct request *request)
{
        char *options = request->needs_network ? "x-emberfs,_netdev" : "x-emberfs";

        helper_run((char *[]){"/bin/mount", "--fake", "--internal-only", "--no-canonicalize", "-t",
                              MOUNT_TYPE_EMBERFS, "-o", options, "--source",
                              (char *)request->settings.source, "--target",
                              (char *)request->settings.mountpoint, NULL});
}

static enum helper_exit carry_out(const struct invocation *invocation,
                                  const struct request *request)
{
        const struct settings *settings = &request->settings;
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        enum helper_exit code = HELPER_DONE;

        /* Without a table the daemon fails too, and says why. */
        mount_table_read(&table);
        if (is_mounted(&table, settings)) {
                log_warning("%s is already mounted on %s, and stays as it is", settings->source,
                            settings->mountpoint);
                return HELPER_DONE;
        }
        if (!invocation->is_fake) {
                trigger_automount(&table, settings->source);
                for (unsigned i = 0; i < settings->cache_count; i++)
                        trigger_automount(&table, settings->caches[i]);
                code = start_daemon(request);
                if (code == HELPER_DONE && !invocation->is_unrecorded && getuid() == 0)
                        record(request);
        }
        if (code == HELPER_DONE && invocation->is_verbose)
                log_info("%s %s on %s", invocation->is_fake ? "would mount" : "mounted",
                         settings->source, settings->mountpoint);
        return code;
}

int main(int count, char **arguments)
{
        static struct invocation invocation;
        AUTO_REQUEST struct request request = {0};
        struct failure failure;
        int result;

        if (count == 2 && (strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0))
                return puts("Usage: " USAGE) < 0;
        if (!read_invocation(&invocation, count, arguments)) {
                log_error("wrong usage; write " USAGE);
                return HELPER_USAGE;
        }
        if (helper_enter_namespace(invocation.namespace) < 0)
                return HELPER_SYSTEM_ERROR;
        request.is_sloppy = invocation.is_sloppy;
        result = request_read(&request, invocation.source, invocation.mountpoint,
                              invocation.options, &failure);
        if (result < 0) {
                log_error("%s: %s", invocation.mountpoint, failure.text);
                return result == -ENOMEM ? HELPER_SYSTEM_ERROR : HELPER_USAGE;
        }
        if (request.is_remount) {
                log_error("%s: a remount cannot change this mount; 'emberfs reload' applies its "
                          "configuration file, and for other changes unmount and mount again",
                          invocation.mountpoint);
                return HELPER_FAILED;
        }
        return carry_out(&invocation, &request);
}
