#include "name_list.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/path_walk.h"
#include "base/protocol.h"
#include "base/units.h"
#include "output.h"

#define UTF8_BOM "\xef\xbb\xbf"

struct reader {
        struct name_list *list;
        const struct mount_table *table;
        bool has_base;
        char folder[PATH_BYTES]; /* the current one */
};

static enum exit_code complain_of_length(void)
{
        return complain(EXIT_USAGE,
                        "preload: the list has over %d names or %s; split it, or name folders",
                        PROTOCOL_MAX_NAMES, units_size(PROTOCOL_MAX_NAMES_BYTES).text);
}

enum exit_code name_list_add(struct name_list *list, const char *path)
{
        size_t bytes = strlen(path) + 1;

        if (list->count == PROTOCOL_MAX_NAMES || list->bytes + bytes > PROTOCOL_MAX_NAMES_BYTES)
                return complain_of_length();
        if (list->bytes + bytes > list->room_bytes) {
                char *names = realloc(list->names, 2 * (list->bytes + bytes));

                if (!names)
                        return output_no_memory();
                list->names = names;
                list->room_bytes = 2 * (list->bytes + bytes);
        }
        memcpy(list->names + list->bytes, path, bytes);
        list->bytes += bytes;
        list->count++;
        return EXIT_DONE;
}

/* Leaves room for a NUL after the text. */
static int read_all(const char *file, char **text, size_t *length)
{
        AUTO_CLOSE int fd = strcmp(file, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                   : open(file, O_RDONLY | O_CLOEXEC);

        if (fd < 0)
                return -errno;
        for (size_t room = 0; *length <= PROTOCOL_MAX_NAMES_BYTES;) {
                if (*length == room) {
                        room = MIN(2 * room + PATH_BYTES, PROTOCOL_MAX_NAMES_BYTES + 1);
                        char *larger = realloc(*text, room + 1);

                        if (!larger)
                                return -ENOMEM;
                        *text = larger;
                }

                ssize_t count = read(fd, *text + *length, room - *length);
                if (count == 0 || (count < 0 && errno != EINTR))
                        return count < 0 ? -errno : 0;
                *length += (size_t)MAX(count, 0);
        }
        return -EFBIG;
}

/* As PowerShell and Notepad write it. */
static int convert_utf16(char **text, size_t *length)
{
        if (*length < 2 || (memcmp(*text, "\xff\xfe", 2) != 0 && memcmp(*text, "\xfe\xff", 2) != 0))
                return 0;

        size_t room = 2 * *length;
        AUTO_FREE char *converted = malloc(room + 1);
        char *from = *text, *to = converted;
        if (!converted)
                return -ENOMEM;

        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)converter == -1)
                return -errno;

        int error = iconv(converter, &from, length, &to, &room) == SIZE_MAX ? -EILSEQ : 0;
        iconv_close(converter);
        *length = (size_t)(to - converted);
        free(*text);
        *text = take_pointer(&converted);
        return error;
}

static bool no_link(void *context, const char *path, char text[PATH_BYTES])
{
        return false;
}

static bool walk(char path[PATH_BYTES], const char *folder, const char *name)
{
        snprintf(path, PATH_BYTES, "%s", folder);
        return path_walk(path, name, &(struct path_links){.read = no_link}) == 0;
}

/* From a path under `outer`, which shows the mount's folder `inner`. */
static bool translate(char path[PATH_BYTES], const char *full, const char *outer, const char *inner)
{
        return outer[0] == '/' && path_is_within(full, outer) &&
               walk(path, inner, full + strlen(outer));
}

static bool find_in_mount(const struct mount_entry *mount, const char *full, char path[PATH_BYTES])
{
        return translate(path, full, mount->mountpoint, mount->root) ||
               translate(path, full, mount->source, "/");
}

/* Without a PATH, the first name says which mount is meant. */
static enum exit_code choose_mount(struct reader *reader, const char *name)
{
        struct location *location = &reader->list->location;
        char full[PATH_BYTES], path[PATH_BYTES];

        if (location->mount)
                return EXIT_DONE;
        memcpy(location->path, "/", sizeof("/"));
        for (size_t i = 0; i < reader->table->count; i++) {
                const struct mount_entry *mount = &reader->table->entries[i];

                if (mount_entry_is_emberfs(mount) &&
                    walk(full, name[0] == '/' ? "/" : reader->folder, name) &&
                    find_in_mount(mount, full, path) &&
                    (!location->mount || path_is_within(full, mount->mountpoint)))
                        location->mount = mount;
        }
        return location->mount ? EXIT_DONE : location_find(reader->table, NULL, location);
}

static bool find(const struct reader *reader, const char *name, char path[PATH_BYTES])
{
        const struct location *location = &reader->list->location;
        bool is_relative = name[0] != '/';
        char full[PATH_BYTES];

        if (is_relative && reader->has_base)
                return walk(path, location->path, name);
        if (walk(full, is_relative ? reader->folder : "/", name) &&
            find_in_mount(location->mount, full, path))
                return true;
        if (is_relative)
                return walk(path, location->path, name);
        return location_resolve(reader->table, name, full) == 0 &&
               find_in_mount(location->mount, full, path);
}

static enum exit_code add_lines(struct reader *reader, const char *file, char *text, size_t length)
{
        const char *separators = memchr(text, '\0', length) ? "" : "\r\n";
        char *end = text + length, path[PATH_BYTES];
        enum exit_code code = EXIT_DONE;

        *end = '\0';
        for (size_t number = 1; text < end && code == EXIT_DONE; number++) {
                char *name = text, *stop = text + strcspn(text, separators);

                text = stop + 1 + (stop[0] == '\r' && stop[1] == '\n');
                *stop = '\0';
                /* Lists that were joined have one each. */
                if (strncmp(name, UTF8_BOM, strlen(UTF8_BOM)) == 0)
                        name += strlen(UTF8_BOM);
                if (!name[strspn(name, " \t\r\n")])
                        continue;
                code = choose_mount(reader, name);
                if (code == EXIT_DONE && !find(reader, name, path))
                        return complain(
                                EXIT_FAILED,
                                "%s, line %zu: %.200s is too long, or not in %s or its source; "
                                "correct the list",
                                file, number, name, reader->list->location.mount->mountpoint);
                if (code == EXIT_DONE)
                        code = name_list_add(reader->list, path);
        }
        return code == EXIT_DONE ? choose_mount(reader, ".") : code;
}

enum exit_code name_list_read(struct name_list *list, const struct mount_table *table,
                              const char *file, const char *base)
{
        struct reader reader = {.list = list, .table = table, .has_base = base};
        enum exit_code code = base ? location_find(table, base, &list->location) : EXIT_DONE;
        AUTO_FREE char *text = NULL;
        size_t length = 0;

        if (code != EXIT_DONE)
                return code;
        if (!getcwd(reader.folder, PATH_BYTES))
                memcpy(reader.folder, "/", sizeof("/"));

        int error = read_all(file, &text, &length);
        if (error == 0)
                error = convert_utf16(&text, &length);
        if (error == -EFBIG)
                return complain_of_length();
        if (error < 0 || !text)
                return complain(EXIT_FAILED, "--from-file %s: %s; name a text file of paths, or -",
                                file, error_text(error));
        return add_lines(&reader, file, text, length);
}
