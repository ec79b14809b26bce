/* An entry is its inode (8 bytes, little-endian), its type (1 byte), and its name with a NUL. */
#include "cache/listing.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define TYPE_OFFSET sizeof(uint64_t)
#define NAME_OFFSET (TYPE_OFFSET + 1)

int listing_add(struct listing *listing, const struct listing_entry *entry)
{
        size_t name_bytes = strlen(entry->name) + 1;
        size_t length = listing->length + NAME_OFFSET + name_bytes;

        if (length > listing->room) {
                size_t room = MAX(length, 2 * listing->room);
                char *bytes = realloc(listing->bytes, room);

                if (!bytes)
                        return -ENOMEM;
                listing->bytes = bytes;
                listing->room = room;
        }

        char *start = listing->bytes + listing->length;
        uint64_t inode = htole64(entry->inode);
        memcpy(start, &inode, sizeof(inode));
        start[TYPE_OFFSET] = (char)entry->type;
        memcpy(start + NAME_OFFSET, entry->name, name_bytes);
        listing->length = length;
        return 0;
}

static bool is_name(const char *name)
{
        return name[0] && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

bool listing_next(const struct listing *listing, size_t *position, struct listing_entry *entry)
{
        if (*position >= listing->length || listing->length - *position <= NAME_OFFSET)
                return false;

        const char *start = listing->bytes + *position;
        const char *name = start + NAME_OFFSET;
        const char *end = memchr(name, '\0', listing->length - *position - NAME_OFFSET);
        if (!end || !is_name(name))
                return false;

        uint64_t inode;
        memcpy(&inode, start, sizeof(inode));
        *entry = (struct listing_entry){le64toh(inode), (unsigned char)start[TYPE_OFFSET], name};
        *position = (size_t)(end + 1 - listing->bytes);
        return true;
}

void listing_clear(struct listing *listing)
{
        free(listing->bytes);
        *listing = (struct listing){0};
}
