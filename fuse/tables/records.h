/* The tables' records in the shared region. Their layout is part of REGION_VERSION.
 *
 * A file is one inode of the source. It has links, which are its names, and nodes, which are the
 * kernel's inodes for it: more than one where opens need different page caches or modes. Records
 * name each other by their index, and 0 is none. Fields marked "derived" are rebuilt on adoption,
 * so only the others need be right at the instant of a kill. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/stat.h>

#include "cache/usage.h"
#include "cache/voucher.h"

struct record {
        _Atomic uint32_t live; /* Set last and cleared first. */
        uint32_t next;         /* derived: in the free list, a hash chain or a list of siblings */
};

enum file_flags {
        FILE_UNLISTED = 1 << 0,     /* Its inode number may stand for another file by now. */
        FILE_PUBLIC_NAMES = 1 << 1, /* The kernel may hold names in it for anyone to use. */
};

struct file {
        struct record record;
        uint64_t inode;
        uint16_t type; /* S_IFREG and the like */
        uint16_t flags;
        uint32_t first_link; /* derived; the one most recently looked up */
        uint32_t first_node; /* derived */
        uint32_t holds;      /* derived: links in it, and calls at work on it */
};

enum node_flags {
        NODE_RETIRED = 1 << 0,     /* Lookups no longer give it out. */
        NODE_PAGES_VALID = 1 << 1, /* What the kernel caches for it is of the version below. */
        NODE_WRITTEN = 1 << 2,     /* Our own writes have moved the source's times on. */
        NODE_MIRRORED = 1 << 3,    /* Writes are repeated in its backing file. */
};

struct node {
        struct record record;
        uint32_t file;
        uint32_t flags;
        uint64_t lookups;
        uint64_t size_bytes; /* With the times: the version that the kernel was last told. */
        int64_t mtime_ns;
        int64_t ctime_ns;
        uint32_t first_handle;  /* derived */
        uint32_t writers;       /* derived */
        uint32_t calls;         /* derived */
        uint32_t mirror_stamp;  /* of the version that its backing file shows; 0 while it changes */
        struct voucher voucher; /* derived; from its last open */
};

/* Links come in a few sizes, each in a slab of its own. A link's index ends with its class. */
#define LINK_CLASSES 4
#define SHORT_LINK_BYTES 48  /* A name of up to 26 bytes, */
#define MEDIUM_LINK_BYTES 64 /* of 42, as a UUID with a suffix, */
#define LONG_LINK_BYTES 96   /* of 74, as a SHA-256 with one, */
#define FULL_LINK_BYTES 280  /* and any other. */

struct link {
        struct record record;
        uint32_t parent;
        uint32_t file;
        uint32_t next_of_file; /* derived */
        uint8_t dead;          /* The file's last name, which now means another file or none. */
        char name[];
};

enum handle_state {
        HANDLE_OPENING,
        HANDLE_PARKED, /* Waits for its caller to look the name up again. */
        HANDLE_OPEN,
        HANDLE_CLOSING,
};

enum handle_flags {
        HANDLE_BYPASS = 1 << 0, /* The file changed while open, so reads go to the source. */
        HANDLE_KEEP_CACHE = 1 << 1,
        HANDLE_SETTLED = 1 << 2, /* Its version cannot stand for other bytes later. */
        HANDLE_DIRECT_IO = 1 << 3,
        HANDLE_LOCKED = 1 << 4, /* A lock was asked for through this passthrough handle. */
};

struct handle_record {
        struct record record;
        _Atomic uint32_t state;
        uint32_t serial;
        uint32_t node;
        uint32_t flags;
        int32_t open_flags;
        int32_t fd; /* the source file, or a folder's listing; -1 if none */
        int32_t backing_id;
        uint32_t uid;
        uint32_t gid;
        int32_t tid;
        uint32_t parked_from;   /* the node that was answered with ESTALE */
        uint32_t parked_parent; /* with the hash, the name that will be looked up */
        uint64_t parked_name_hash;
        uint64_t unique; /* of the request that opened it */
        uint64_t copy_id;
        struct usage_account account;
        uint64_t spare[1];
        struct stat status; /* as of the open */
};

/* The source descriptor that holds one owner's fcntl locks on one file. */
struct lock_record {
        struct record record;
        uint64_t handle_id; /* through which the first was taken */
        uint64_t owner;
        int32_t fd; /* -1 where the handle's own descriptor serves */
        uint32_t spare;
};
