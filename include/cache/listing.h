/* The names in a folder, in the source's order, without "." and "..". They are packed in one
 * block of bytes with no pointers, which may be stored and read back. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is an empty listing. */
struct listing {
        char *bytes;
        size_t length;
        size_t room;
};

struct listing_entry {
        uint64_t inode;
        unsigned char type; /* DT_REG and the like */
        const char *name;   /* Points into the listing. */
};

int listing_add(struct listing *listing, const struct listing_entry *entry);
/* Reads the entry at *position, which starts at 0, and moves on. Returns false at the end, and
 * where the bytes are no entry. */
bool listing_next(const struct listing *listing, size_t *position, struct listing_entry *entry);
void listing_clear(struct listing *listing);

#define AUTO_LISTING __attribute__((cleanup(listing_clear)))
