/* A change to a file's data, made visible to all who hold the file: those on another node of it
 * lose their pages, and those who hold it by passthrough get the same change in their cache file.
 * Nothing here needs the tables' mutex. */
#pragma once

#include "call.h"

struct modification {
        uint64_t offset, length; /* the bytes that changed */
        const void *data;        /* NULL for zeros */
        bool resized;
        uint64_t size_bytes;  /* if it was */
        bool past_page_cache; /* The kernel does not put it into the node's own pages. */
};

/* Before the first change by a handle, or one by name. status is the file's until now. */
void modification_prepare(struct call *call, const struct stat *status);
/* Before each change by the call's handle. */
void modification_prepare_handle(struct call *call, struct handle *handle);
/* After the source has made it. */
void modification_spread(struct call *call, const struct modification *modification);
/* After a close, or a change by name: whatever the source shows differently later is another
 * node's work. */
void modification_finish(struct call *call);
/* The source has refused, at fsync or close, bytes that it had taken. */
void modification_take_back(struct call *call, struct source_file *file);
/* Whether anyone holds the call's file by passthrough. */
bool modification_has_mirrors(struct call *call);
