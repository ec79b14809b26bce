#include "users.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"

#define MAX_NAMED 8

static bool link_leads_into(int folder, const char *name, const char *mountpoint)
{
        char target[PATH_BYTES];
        ssize_t length = readlinkat(folder, name, target, sizeof(target) - 1);

        if (length <= 0)
                return false;
        target[length] = '\0';
        return path_is_within(target, mountpoint);
}

static bool has_open_file(int process, const char *mountpoint)
{
        AUTO_CLOSE int fd = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        DIR *folder = fd < 0 ? NULL : fdopendir(fd);
        bool found = false;

        if (!folder)
                return false;
        take_fd(&fd);
        for (const struct dirent *entry; !found && (entry = readdir(folder));)
                found = link_leads_into(dirfd(folder), entry->d_name, mountpoint);
        closedir(folder);
        return found;
}

static bool has_mapping(int process, const char *mountpoint)
{
        AUTO_CLOSE int fd = openat(process, "maps", O_RDONLY | O_CLOEXEC);
        FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
        char line[2 * PATH_BYTES];
        bool found = false;

        if (!maps)
                return false;
        take_fd(&fd);
        while (!found && fgets(line, sizeof(line), maps))
                found = strchr(line, '/') && path_is_within(strchr(line, '/'), mountpoint);
        fclose(maps);
        return found;
}

static bool uses(int process, const char *mountpoint)
{
        return link_leads_into(process, "cwd", mountpoint) ||
               link_leads_into(process, "root", mountpoint) || has_open_file(process, mountpoint) ||
               has_mapping(process, mountpoint);
}

static void append_process(int process, const char *pid, char *text, size_t size)
{
        AUTO_CLOSE int fd = openat(process, "comm", O_RDONLY | O_CLOEXEC);
        char name[32];
        ssize_t length = fd < 0 ? 0 : read(fd, name, sizeof(name));
        size_t used = strlen(text);

        snprintf(text + used, size - used, "%s%.*s (pid %s)", used ? ", " : "",
                 length > 0 ? (int)length - 1 : 0, name, pid);
}

void users_describe(const char *mountpoint, char *text, size_t size)
{
        DIR *processes = opendir("/proc");
        unsigned count = 0;

        text[0] = '\0';
        if (!processes)
                return;
        for (const struct dirent *entry; (entry = readdir(processes));) {
                AUTO_CLOSE int process = -1;

                if (isdigit((unsigned char)entry->d_name[0]))
                        process = openat(dirfd(processes), entry->d_name, O_PATH | O_CLOEXEC);
                if (process >= 0 && uses(process, mountpoint) && ++count <= MAX_NAMED)
                        append_process(process, entry->d_name, text, size);
        }
        closedir(processes);
        if (count > MAX_NAMED)
                snprintf(text + strlen(text), size - strlen(text), " and %u more",
                         count - MAX_NAMED);
}
