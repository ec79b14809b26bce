/* The memory that outlives a worker: a sparse memfd that the keeper makes and each worker maps.
 *
 * R1: it holds numbers, never pointers, and is valid at every instant of a kill.
 * R2: it starts as zeros, and only pages that are touched take memory.
 * R3: its layout is a format. A worker refuses a version that it does not know. */
#pragma once

#include <stddef.h>

#include "base/failure.h"
#include "cache/counters.h"

#define REGION_VERSION 1

struct region;

/* The parts, each page-aligned. Their users decide what is in them. */
enum region_part {
        REGION_KEEPER,       /* 1 MiB: what the keeper tells its workers */
        REGION_SESSION,      /* the handshake and the requests in flight */
        REGION_COUNTERS,     /* struct counters */
        REGION_USAGE,        /* 16 MiB: counters by dataset, user and job */
        REGION_FILES,        /* 2 GiB */
        REGION_NODES,        /* 4 GiB */
        REGION_SHORT_LINKS,  /* 2 GiB */
        REGION_MEDIUM_LINKS, /* 2 GiB */
        REGION_LONG_LINKS,   /* 2 GiB */
        REGION_FULL_LINKS,   /* 4 GiB */
        REGION_HANDLES,      /* 256 MiB */
        REGION_LOCKS,        /* 64 MiB */
        REGION_PART_COUNT,
};

/* Returns the close-on-exec descriptor of a new region. */
int region_create(void);
int region_map(int fd, struct region **region, struct failure *failure);
/* size_bytes may be NULL. */
void *region_part(struct region *region, enum region_part part, size_t *size_bytes);
