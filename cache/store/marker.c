/* The file that says whose cache a folder is. docs/format.md has its layout. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "folder.h"

#define TITLE "emberfs cache format "
#define DRAFT_NAME MARKER_NAME ".new"
#define TEXT_BYTES (sizeof(struct marker) + 128)

static size_t encode(const struct marker *marker, char text[TEXT_BYTES])
{
        size_t length = snprintf(text, TEXT_BYTES, TITLE "%d\n%016" PRIx64 "%c%s%c%s%c%s%c",
                                 FOLDER_FORMAT, marker->disk_id, 0, marker->source, 0,
                                 marker->identity.mountpoint, 0, marker->identity.type, 0);

        return length + snprintf(text + length, TEXT_BYTES - length, "%016" PRIx64 "\n",
                                 (uint64_t)XXH64(text, length, 0));
}

/* Copies the field after the one at *cursor. */
static void take_field(const char **cursor, const char *end, char *field, size_t size)
{
        *cursor = MIN(*cursor + strlen(*cursor) + 1, end);
        size_t length = strnlen(*cursor, size - 1);
        memcpy(field, *cursor, length);
        field[length] = '\0';
}

int marker_read(int folder_fd, struct marker *marker)
{
        char text[TEXT_BYTES];
        char expected[TEXT_BYTES];
        char *rest;
        AUTO_CLOSE int fd =
                openat(folder_fd, MARKER_NAME, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

        if (fd < 0)
                return -errno;
        ssize_t length = read(fd, text, sizeof(text) - 1);
        if (length < 0)
                return -errno;
        text[length] = '\0';
        if (strncmp(text, TITLE, strlen(TITLE)) != 0)
                return -EUCLEAN;
        if (strtol(text + strlen(TITLE), &rest, 10) > FOLDER_FORMAT)
                return -EPROTONOSUPPORT;

        const char *cursor = rest;
        const char *end = text + length;
        marker->disk_id = strtoull(cursor, NULL, 16);
        take_field(&cursor, end, marker->source, sizeof(marker->source));
        take_field(&cursor, end, marker->identity.mountpoint, sizeof(marker->identity.mountpoint));
        take_field(&cursor, end, marker->identity.type, sizeof(marker->identity.type));
        if (encode(marker, expected) != (size_t)length || memcmp(expected, text, length) != 0)
                return -EUCLEAN;
        return 0;
}

int marker_write(int folder_fd, const struct marker *marker)
{
        char text[TEXT_BYTES];
        int result = folder_write_file(folder_fd, DRAFT_NAME, O_TRUNC, text, encode(marker, text));

        if (result == 0 && renameat(folder_fd, DRAFT_NAME, folder_fd, MARKER_NAME) < 0)
                result = -errno;
        if (result < 0)
                unlinkat(folder_fd, DRAFT_NAME, 0);
        return result;
}
