/* What the store offers to code that keeps files of its own on its disks: the catalog. */
#pragma once

#include <stdatomic.h>

#include "base/pool.h"
#include "cache/store.h"

#define STORE_CATALOG_NAME "catalog.db"

/* Work on a disk that its caller can walk away from. It lives on the heap, and holds everything
 * that run() touches. */
struct store_call {
        int64_t (*run)(struct store_call *call);
        void (*destroy)(struct store_call *call);
        /* The rest is the store's. */
        struct task task;
        struct disk *disk;
        atomic_uint references;
        pthread_mutex_t mutex;
        pthread_cond_t ended;
        int64_t result; /* mutex */
        bool running;   /* mutex */
        bool abandoned; /* mutex */
};

void store_call_init(struct store_call *call, int64_t (*run)(struct store_call *call),
                     void (*destroy)(struct store_call *call));
/* Returns what run() returns on one of the disk's threads, or fails as T2 says. After an error, do
 * nothing with the call but unref it. */
int64_t store_call_run(struct store *store, unsigned disk, struct store_call *call);
/* destroy() follows, here or when run() has returned. */
void store_call_unref(struct store_call *call);

/* Whether a call that missed its deadline is still running. */
bool store_is_stalled(struct store *store, unsigned disk);
/* The cache folder, or -1. It stays the store's. */
int store_folder_fd(struct store *store, unsigned disk);
/* Whether an earlier worker made files on the disk. */
bool store_was_used(struct store *store, unsigned disk);
/* Counts the catalog against the limit. */
void store_set_catalog_bytes(struct store *store, unsigned disk, uint64_t bytes);
/* The most that the disk's limit can become. */
uint64_t store_ceiling_bytes(struct store *store, unsigned disk);
/* A thread is stuck and may still use the store, so store_close() must not free it. */
void store_keep_for_ever(struct store *store);
/* Removes the catalog's files from a cache folder. */
int store_remove_catalog(int folder_fd);
