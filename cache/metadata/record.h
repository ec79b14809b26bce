/* What the source said about one path: its attributes with further facts, its absence, or its
 * listing. Counted by reference and, `outdated` aside, never changed, so reading needs no lock. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "cache/listing.h"
#include "cache/names.h"

/* Stored as it is, so a change needs a new CATALOG_FORMAT. */
struct record_head {
        uint64_t checksum;   /* of all that follows, the body included */
        int64_t recorded_ns; /* by the wall clock, before the source was asked */
        uint64_t inode;
        uint64_t device; /* st_rdev */
        int64_t size_bytes;
        int64_t blocks;
        int64_t seconds[3]; /* atime, mtime, ctime */
        uint32_t nanoseconds[3];
        uint32_t mode; /* 0: no such file, while the folder has the attributes given here */
        uint32_t uid;
        uint32_t gid;
        uint32_t links;
        uint32_t block_bytes;
};

struct record {
        atomic_uint references;
        /* A name in this folder has changed: the record still decides access, but its times, size
         * and link count are old. */
        atomic_bool outdated;
        enum name_part part;
        uint32_t slot_count;
        uint32_t *slots; /* A listing's hash index: each entry's position, plus one. */
        size_t body_bytes;
        struct record_head head;
        char body[]; /* facts, or the listing */
};

/* Stored by number. */
enum fact_kind {
        FACT_GUARD,      /* result is an enum guard; the value is the POSIX ACL, if any */
        FACT_VERDICT,    /* what access() gave the asker; the name is the mask, as a digit */
        FACT_LINK,       /* the text, with its NUL */
        FACT_XATTR,      /* one value */
        FACT_XATTR_LIST, /* what listxattr() gave; the asker is the uid */
};

/* Stands for a uid, gid and groups. All zeros is anyone. */
struct asker {
        uint64_t words[2];
};

struct fact {
        enum fact_kind kind;
        struct asker asker;
        const char *name;
        int result; /* Negative for a refusal. */
        const void *value;
        size_t length;
};

/* These return NULL without memory, or where the record would be too large. */
struct record *record_of_file(const struct stat *status, int64_t now_ns);
struct record *record_of_absence(const struct record *folder, int64_t now_ns);
struct record *record_of_listing(const struct stat *status, const struct listing *listing,
                                 int64_t now_ns);
struct record *record_with_fact(const struct record *record, const struct fact *fact);
/* The fresh record, with those facts of the old one that an unchanged ctime vouches for. */
struct record *record_renewed(const struct record *fresh, const struct record *old);

/* -EUCLEAN if the row is no record. */
int record_from_row(const struct name_row *row, struct record **record);
/* Sets the checksum, so only for a record that is not shared yet. The row points into it. */
struct name_row record_seal(struct record *record);

struct record *record_ref(struct record *record);
/* Takes NULL. */
void record_unref(struct record *record);
/* Takes over the caller's reference to the new one, which may be NULL. */
void record_replace(struct record **holder, struct record *record);
size_t record_memory_bytes(const struct record *record);

static inline bool record_is_absence(const struct record *record)
{
        return record->head.mode == 0;
}

void record_status(const struct record *record, struct stat *status);
/* Whether both describe one state of one file. An absence is compared as its folder. */
bool record_same_state(const struct record *a, const struct record *b);
bool record_matches(const struct record *record, const struct stat *status);

/* Reads the fact at *position, which starts at 0, and moves on. It points into the record. */
bool record_next_fact(const struct record *record, size_t *position, struct fact *fact);
/* Fills in the fact that has this kind, asker and name. */
bool record_find_fact(const struct record *record, struct fact *fact);
bool record_lists(const struct record *listing, const char *name, size_t length);

static inline void record_cleanup(struct record **record)
{
        record_unref(*record);
}

#define AUTO_RECORD __attribute__((cleanup(record_cleanup)))
