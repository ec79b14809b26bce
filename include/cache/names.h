/* The catalog's rows about paths. What a row's bytes mean is up to cache/metadata. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* About this many rows that say "no such file" are kept: the newest. */
#define NAMES_MAX_ABSENT 100000

struct catalog;
struct names;

/* A path has at most one row for each part. */
enum name_part {
        NAME_SELF,
        NAME_LISTING,
        NAME_PARTS,
};

struct name_row {
        enum name_part part;
        uint64_t inode;   /* 0 where the row says that there is no such file */
        int64_t stamp_ns; /* the file's ctime, or when it was found absent */
        bool linked;      /* Storing it removes the inode's rows that have another stamp. */
        bool outdated;    /* A name in this folder has changed since. */
        const void *bytes;
        size_t length;
};

/* What a change takes back. */
struct name_removal {
        const char *path;   /* may be NULL */
        uint64_t inodes[2]; /* under all their names; 0 is none */
        bool parent;        /* Its listing goes, and its own row becomes outdated. */
        bool tree;
};

/* Returns NULL without memory. */
struct names *names_create(struct catalog *catalog);
/* Takes NULL. */
void names_destroy(struct names *names);

/* Calls found() if the row is committed. A row that it refuses with -EUCLEAN is damage. */
int names_read(struct names *names, const char *path, enum name_part part,
               int (*found)(void *context, const struct name_row *row), void *context);
/* Calls found() with the name of each file that is recorded as present in the folder. The name
 * has no NUL. */
int names_children(struct names *names, const char *folder,
                   int (*found)(void *context, const char *name, size_t length), void *context);

/* Queues a copy of the row, and never blocks. After -EAGAIN, call names_wait() and try again. */
int names_write(struct names *names, const char *path, const struct name_row *row);
/* Waits, within a limit, for what is queued. If the catalog is stalled, names_write() refuses
 * rows with -EIO until it moves again. */
void names_wait(struct names *names);
/* On return the rows are durably gone, queued ones included, or the catalog has been given up. */
void names_remove(struct names *names, const struct name_removal *removal);
