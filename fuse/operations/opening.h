/* One open of a regular file on its way: first it acquires the file, then it is placed on a node.
 * Nothing here needs the tables' mutex. */
#pragma once

#include "route.h"

struct opening {
        struct call *call;
        struct handle *handle; /* NULL once it belongs to the kernel, or is parked */
        struct route route;
        enum copy_presence presence;
        int lent_fd;                /* the cache file, as it was checked */
        int backing_id;             /* registered by this open, and not in use yet */
        struct source_file *unkept; /* to be closed after the answer */
        struct handle *deferring;   /* a reference, until the file's ACL is recorded */
        struct node *node;          /* where it was placed */
        struct open_reply reply;
        bool attributes_changed;
        bool counted; /* towards --admit-after */
};

int opening_begin(struct opening *opening, struct call *call, int open_flags);
/* Releases what has not been handed on. */
void opening_end(struct opening *opening);

/* Checks the caller's permission on the route's path, and gives the handle its status, and its
 * source file or copy. */
int opening_acquire(struct opening *opening);
/* The same from a handle that is open already, for a file that may have no name. */
int opening_acquire_like(struct opening *opening, struct handle *model);
/* The same with a source file that the caller has opened. Takes over the reference. */
void opening_take_file(struct opening *opening, struct source_file *file,
                       const struct stat *status);
/* Undoes any of those. */
void opening_reset(struct opening *opening);

enum placement {
        PLACE_OR_PARK,
        PLACE_HERE, /* on the call's node or not at all */
        PLACE_NEW,  /* on any node: the call's file is the folder */
};

/* Fills in the node and the reply. Gives -EAGAIN if the file was moved or written meanwhile, so
 * that it must be acquired again. */
int opening_place(struct opening *opening, enum placement placement);
/* How the kernel is told of a handle. Needs the mutex. */
struct open_reply opening_describe(struct tables *tables, const struct handle *handle);
