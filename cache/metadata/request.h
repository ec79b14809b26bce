/* What the files of this folder share.
 *
 *   metadata.c       the calls of cache/metadata.h, and the choice between the two ways:
 *   direct.c         answers from the source
 *   walk.c           answers from records, which it fetches where they are missing
 *   facts.c          what a record learns after its attributes: ACL, verdicts, link text
 *   xattrs.c         whose xattr answers may be shown to whom
 *   kept.c           records into and out of memory and the catalog; changes
 *   vouchers.c       lets an open do without its file's record
 *   contradiction.c  drops what the source has been seen to deny
 *
 * Lock order: metadata.lock, then the lock in catalog/names.c, then the catalog's. The locks of
 * struct opacity and struct capacity stand alone. None is held over a call on the source or a wait
 * for the catalog. */
#pragma once

#include "cache/distance.h"
#include "capacity.h"
#include "changes.h"
#include "memory.h"
#include "opacity.h"
#include "permission.h"

/* Results beside the negative errnos. They never leave this folder. */
#define ASK_SOURCE (-5000) /* Records cannot answer. */
#define START_OVER (-5001) /* They have changed under the request. */

#define OPENNESS_SLOTS 8192
#define SHAPE_SLOTS 1024

/* Whether everyone may search a folder, for answers that come from the source. */
struct openness {
        uint64_t path_hash;
        uint64_t inode;
        uint64_t ticket;
        int64_t ctime_ns;
        int64_t seen_ns; /* by the wall clock */
        enum {
                OPENNESS_UNKNOWN,
                OPENNESS_PUBLIC,
                OPENNESS_RESTRICTED
        } state;
};

struct metadata {
        int64_t revalidate_ns;
        metadata_trust_function *trust; /* may be NULL */
        void *trust_context;
        struct source *source;
        struct names *names;
        struct opacity opacity;
        struct capacity capacity;
        struct distance xattr_distance;
        _Atomic uint64_t renewals; /* U4 of vouchers.c */

        pthread_mutex_t lock; /* Guards the rest. */
        struct memory memory;
        struct changes changes;
        struct openness openness[OPENNESS_SLOTS];
        struct record *shapes[SHAPE_SLOTS]; /* See vouchers.c. The first is NULL. */
};

/* One try at one call, on one thread. */
struct request {
        struct metadata *metadata;
        struct caller *caller;
        const char *path;
        int64_t trust_ns; /* How old a record may be; 0 if none may answer. */
        int64_t now_ns;   /* by the wall clock, at the start */
        uint64_t ticket;
        uint64_t renewals; /* the metadata's, at the start */

        /* Set by the walk. */
        int64_t valid_ns; /* What is left of trust_ns for the oldest record used. */
        bool public_name;
        bool fetched; /* status is the path's, from the source. */
        struct stat status;
};

/* How long a record of this age is still good for; 0 once it is not. */
static inline int64_t time_left_ns(int64_t limit_ns, int64_t then_ns, int64_t now_ns)
{
        if (limit_ns == FOREVER_NS)
                return FOREVER_NS;
        /* Another thread's record may be a little newer than this request. One that lies further
         * ahead means that the clock was set back, so its age is unknown. */
        if (then_ns > now_ns)
                return then_ns <= clock_wall_ns() ? limit_ns : 0;
        return MAX(limit_ns - (now_ns - then_ns), 0);
}

/* kept.c. The path is the request's or a folder above. Storing gives 0, ASK_SOURCE or START_OVER,
 * and on 0 leaves in *record what is kept now. */

/* Returns NULL, or a new reference. */
struct record *kept_get(struct request *request, const char *path, enum name_part part);
/* old is what kept_get() gave before the fetch. */
int kept_put(struct request *request, const char *path, struct record **record,
             const struct record *old);
int kept_add_fact(struct request *request, const char *path, struct record **record,
                  const struct fact *fact);
enum overlap kept_overlap(struct request *request, const char *path, uint64_t inode);
void kept_forget(struct metadata *metadata, const char *path, enum metadata_scope scope);

/* contradiction.c. Each returns true if it dropped something, which spends the ticket. */

/* status is NULL if the source has no such file. old is the path's record, if any. */
bool contradiction_in_status(struct request *request, const char *path, const struct record *old,
                             const struct stat *status);
bool contradiction_in_listing(struct request *request, const struct listing *listing,
                              const struct stat *status);

/* walk.c */

/* Checks each folder above the request's path. *folder becomes the last, or NULL for the root. */
int walk_folders(struct request *request, struct record **folder);
/* Finds the request's path, checking each folder above. Only with `current` are a folder's times,
 * size and link count good. */
int walk_resolve(struct request *request, bool current, struct record **record);
/* Records request->status, which the source has just given. */
int walk_keep(struct request *request, struct record **record);
int walk_list(struct request *request, struct listing *listing, struct stat *status);

/* facts.c. Each may put a fuller record in *record. */

/* Fills in a FACT_XATTR or FACT_XATTR_LIST from the source; the caller frees *buffer. An error
 * that will be the same next time is the fact's result, and any other is returned. */
int facts_fetch_xattr(struct request *request, const char *path, struct fact *fact, char **buffer);
/* Adds a fact that the source has just given. */
int facts_learn(struct request *request, const char *path, struct record **record,
                const struct fact *fact);
/* Makes sure of FACT_GUARD. */
int facts_guard(struct request *request, const char *path, struct record **record);
/* Asks the source for the guard, and adds it to a record that is not kept. */
int facts_guard_unkept(struct request *request, const char *path, struct record **record);
/* Makes sure of the caller's own FACT_XATTR_LIST. */
int facts_xattr_list(struct request *request, const char *path, struct record **record,
                     struct fact *list);
bool facts_lists_xattr(const struct fact *list, const char *name);
int facts_permit(struct request *request, const char *path, struct record **record, int mask);
/* Whether the record grants it as it is. */
bool facts_known_to_permit(const struct record *record, struct caller *caller, int mask);
int facts_link(struct request *request, struct record **record, struct fact *link);

/* vouchers.c */

/* For the record of the request's path. It may be none. */
struct voucher vouchers_issue(struct request *request, const struct record *record);
/* Whether the voucher shows that the caller may read the file. The folders are not checked. */
bool vouchers_redeem(struct request *request, const struct voucher *voucher,
                     const struct version *version, struct stat *status);
void vouchers_clear(struct metadata *metadata);

/* xattrs.c */

/* value and size are as for getxattr(). */
ssize_t xattrs_get(struct request *request, struct record **record, const char *name, void *value,
                   size_t size);
ssize_t xattrs_list(struct request *request, struct record **record, char *names, size_t size);
/* Records every value that the caller may read. */
int xattrs_record(struct request *request, struct record **record);

/* direct.c */

/* Leaves the attributes in request->status, asking the source unless the walk just has. */
int direct_stat(struct request *request);
void direct_attributes(struct request *request, struct attributes *attributes);
int direct_list(struct request *request, struct listing *listing, struct stat *status);
/* Passes on another call's result, dropping the path's records if it says that the file is gone. */
ssize_t direct_result(struct request *request, ssize_t result);
