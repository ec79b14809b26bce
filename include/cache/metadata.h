/* Names, attributes, listings, links and xattrs: from the source, or from memory and the catalog
 * for as long as --revalidate trusts them.
 *
 * M1: each answer is the one that this caller would get from the source, search permission on
 *     every folder above included.
 * M2: what is trusted is answered with no call on the source, and never waits behind one.
 * M3: nothing from before a change through the mount is answered after it, also after a kill. */
#pragma once

#include "base/settings.h"
#include "cache/source.h"
#include "cache/version.h"
#include "cache/voucher.h"

struct catalog;
struct metadata;

struct attributes {
        struct stat status;
        int64_t valid_ns; /* How much longer the kernel may keep them, for anyone who may ask. */
        /* Everyone may search the parent, so the kernel may keep the name too. It checks nobody's
         * permission on a name that it keeps. */
        bool public_name;
        bool trusted; /* An open may rely on them without asking the source. */
};

int metadata_create(const struct settings *settings, struct source *source, struct catalog *catalog,
                    struct metadata **metadata);
/* Hands the catalog whatever is not recorded yet. */
void metadata_flush(struct metadata *metadata);
void metadata_destroy(struct metadata *metadata);

/* Gives the --revalidate of a path, or with passage, that for passing through it as a folder. */
typedef int64_t metadata_trust_function(void *context, const char *path, bool passage);
/* Replaces the mount's own setting, or with NULL returns to it. Only while no call is running. */
void metadata_set_trust(struct metadata *metadata, metadata_trust_function *trust, void *context);
/* Whether this path is in a trusting mode. Never blocks. */
bool metadata_trusts(struct metadata *metadata, const char *path);
/* Whether a stat of this path is likely to need no call on the source. */
bool metadata_is_recorded(struct metadata *metadata, struct caller *caller, const char *path);

enum metadata_flags {
        METADATA_FRESH = 1 << 0,  /* Ask the source whatever the mode, and correct what is kept. */
        METADATA_RECORD = 1 << 1, /* Keep all that a trusting mount would need, in any mode. */
};

int metadata_stat(struct metadata *metadata, struct caller *caller, const char *path,
                  unsigned flags, struct attributes *attributes);
/* mask is as for access(). attributes may be NULL. */
int metadata_access(struct metadata *metadata, struct caller *caller, const char *path, int mask,
                    struct attributes *attributes);
/* The same for R_OK. The voucher is none, or what an earlier call left in it. If that call was for
 * this path and found this version, it spares looking for the file's record.
 *
 * With may_defer, it gives METADATA_DEFERRED, and the attributes, rather than fetch the file's ACL
 * from a distant source. Then only an open on the source tells whether the caller may read, and a
 * second call, which the opener need not wait for, records the ACL. */
#define METADATA_DEFERRED 1
int metadata_open(struct metadata *metadata, struct caller *caller, const char *path,
                  const struct version *version, struct voucher *voucher, bool may_defer,
                  struct attributes *attributes);
/* Needs read permission on the folder. status, the folder's own, may be NULL. */
int metadata_list(struct metadata *metadata, struct caller *caller, const char *path,
                  unsigned flags, struct listing *listing, struct stat *status);
int metadata_readlink(struct metadata *metadata, struct caller *caller, const char *path,
                      unsigned flags, char *text, size_t size);
ssize_t metadata_getxattr(struct metadata *metadata, struct caller *caller, const char *path,
                          const char *name, void *value, size_t size);
ssize_t metadata_listxattr(struct metadata *metadata, struct caller *caller, const char *path,
                           char *names, size_t size);
/* The source's figures. Where it does not answer promptly, the last ones, or zeros. */
int metadata_statfs(struct metadata *metadata, struct statvfs *status);

/* The source has contradicted what is kept for this path, or for its whole tree. */
void metadata_forget(struct metadata *metadata, const char *path, bool tree);

enum metadata_scope {
        METADATA_ATTRIBUTES, /* those of the path, under all its hard links */
        METADATA_NAME,       /* those, the name itself, and the parent's listing and attributes */
        METADATA_TREE,       /* all that, and everything beneath */
};

/* The caller owns it, and keeps it and the path alive from begin to end. */
struct metadata_change {
        const char *path; /* NULL for a file known only by its inode, such as one being written */
        uint64_t inode;   /* 0 if unknown or if there is no such file yet */
        enum metadata_scope scope;
        struct metadata_change *next, *previous; /* metadata's own */
        uint64_t recorded_inode;                 /* metadata's own */
};

/* Bracket every change of the source (M3). In between, which for a writer may be days, what it
 * touches is asked of the source, is not kept and is not trusted. Neither call can fail, and
 * neither calls the source. */
void metadata_change_begin(struct metadata *metadata, struct metadata_change *change);
void metadata_change_end(struct metadata *metadata, struct metadata_change *change);
