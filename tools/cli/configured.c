/* The file may have been broken or changed since the mount, and a worker may hang. So the keepers'
 * command lines are asked first. */
#include "configured.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/config.h"
#include "call.h"

#define COMMAND_LINE_BYTES (128 * KIB)
#define MAX_ARGUMENTS 256

/* Gives the value of its --config, which lies in text, or NULL. */
static const char *find_file(pid_t keeper, char text[COMMAND_LINE_BYTES])
{
        char *arguments[MAX_ARGUMENTS], name[64];
        struct option_reader reader = {.rows = settings_options, .arguments = arguments};
        const struct option_row *row;
        const char *value, *file = NULL;

        snprintf(name, sizeof(name), "/proc/%d/cmdline", (int)keeper);
        AUTO_CLOSE int fd = open(name, O_RDONLY | O_CLOEXEC);
        ssize_t length = fd < 0 ? -1 : read(fd, text, COMMAND_LINE_BYTES - 1);

        text[MAX(length, 0)] = '\0';
        for (char *at = text; at < text + length && reader.count < MAX_ARGUMENTS;
             at += strlen(at) + 1)
                arguments[reader.count++] = at;
        while (options_next(&reader, &row, &value, NULL) > 0)
                if (row && strcmp(row->name, "config") == 0)
                        file = value;
        return file;
}

static bool was_made_with(const struct mount_table *table, const struct mount_entry *mount,
                          const char *resolved)
{
        char text[COMMAND_LINE_BYTES], other[PATH_BYTES];
        struct ucred keeper;
        /* Any user can mount with this file, and must not get in the way of its owner's mount. */
        AUTO_CLOSE int fd =
                mount_entry_owner(mount) == geteuid() ? call_connect(mount, &keeper) : -1;
        const char *file = fd < 0 ? NULL : find_file(keeper.pid, text);

        return file && file[0] == '/' && location_resolve(table, file, other) == 0 &&
               strcmp(other, resolved) == 0;
}

/* For a keeper that has died, is another user's, or was given a relative name. */
static enum exit_code find_by_contents(const struct mount_table *table, const char *file,
                                       struct location *location)
{
        static struct settings settings;
        struct failure failure;
        enum exit_code code;

        if (config_read(file, NULL, &settings, &failure) < 0)
                return complain(EXIT_FAILED, "%s", failure.text);
        if (!settings.mountpoint[0])
                return complain(EXIT_NO_MOUNT, "%s names no mountpoint; give MOUNTPOINT instead",
                                file);
        code = location_find(table, settings.mountpoint, location);
        if (code == EXIT_DONE && strcmp(location->path, location->mount->root) != 0)
                return complain(EXIT_NO_MOUNT, "%s is not a mount point; mount it first",
                                settings.mountpoint);
        return code;
}

enum exit_code configured_find(const struct mount_table *table, const struct invocation *invocation,
                               struct location *location)
{
        const char *file = invocation_option(invocation, "config");
        const struct mount_entry *found = NULL;
        char resolved[PATH_BYTES];

        if (!file)
                return location_find(table, invocation->operands[0], location);
        if (invocation->operands[0] || !file[0])
                return complain(EXIT_USAGE, "give either MOUNTPOINT or --config FILE");
        if (location_resolve(table, file, resolved) < 0)
                return find_by_contents(table, file, location);
        for (size_t i = 0; i < table->count; i++) {
                const struct mount_entry *entry = &table->entries[i];

                if (!mount_entry_is_emberfs(entry) || (found && found->device == entry->device) ||
                    mount_table_at(table, entry->mountpoint) != entry ||
                    !was_made_with(table, entry, resolved))
                        continue;
                if (found)
                        return complain(EXIT_USAGE,
                                        "several mounts were made with %s; name one, such as %s or "
                                        "%s",
                                        file, found->mountpoint, entry->mountpoint);
                found = entry;
        }
        return found ? location_find(table, found->mountpoint, location)
                     : find_by_contents(table, file, location);
}
