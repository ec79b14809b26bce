/* The catalog's record of copies, and of their extents' checksums. */
#pragma once

#include "cache/catalog.h"
#include "cache/version.h"
#include "policy/treatment.h"

struct extents_row {
        uint64_t id;
        struct version version;
        uint32_t seal;
        const uint8_t *present; /* One bit an extent. */
        size_t present_bytes;
        const char *path; /* NULL keeps the recorded one. Only extents_page_tree() gives it. */
        struct treatment treatment; /* Without bypass, on_write and admit_after. */
        uint32_t user;
        const void *sums; /* Only for saving: see extents_row_holds_sums(). NULL keeps them. */
        size_t sums_bytes;
};

/* Any result but 0 ends the query and becomes its result. */
typedef int extents_visit(void *context, const struct extents_row *row);

void extents_define(struct catalog *catalog, unsigned disk);
/* The next few thousand copies, by rising id. */
int extents_page(struct catalog *catalog, unsigned disk, uint64_t after_id, extents_visit *visit,
                 void *context);
/* The next copies after this path and id, in that order, up to the end of the tree. Some may lie
 * beside the tree, as /a.b does beside /a. */
int extents_page_tree(struct catalog *catalog, unsigned disk, const char *tree,
                      const char *after_path, uint64_t after_id, extents_visit *visit,
                      void *context);
int extents_of_inode(struct catalog *catalog, unsigned disk, uint64_t inode, extents_visit *visit,
                     void *context);
/* A small file's checksums are saved with its row, and extents_save_sums() passes over them. A row
 * of their own would be two more pages to write when the file comes, and when it goes. */
bool extents_row_holds_sums(uint32_t index, size_t length);
/* -ENOENT unless exactly this many bytes are recorded. */
int extents_load_sums(struct catalog *catalog, unsigned disk, uint64_t id, uint32_t index,
                      void *sums, size_t length);

/* Advice is numbered parts of any data, of a few kinds. This visits one kind's in order. */
int extents_load_advice(struct catalog *catalog, unsigned disk, unsigned kind,
                        int (*visit)(void *context, const void *data, size_t length),
                        void *context);

/* Changes that commit together. Each copies its arguments, and none blocks. A batch that lacks
 * memory, NULL included, takes every call and reports it at the end. */
struct extents_batch;

struct extents_batch *extents_begin(struct catalog *catalog, unsigned disk);
void extents_fail(struct extents_batch *batch, int error);
void extents_save(struct extents_batch *batch, const struct extents_row *row);
/* Changes the paths of all below the folder, which is not the root. */
void extents_move_tree(struct extents_batch *batch, const char *from, const char *to);
void extents_remove(struct extents_batch *batch, uint64_t id);
void extents_save_sums(struct extents_batch *batch, uint64_t id, uint32_t index, const void *sums,
                       size_t length);
void extents_remove_sums(struct extents_batch *batch, uint64_t id, uint32_t index);
void extents_save_advice(struct extents_batch *batch, unsigned kind, unsigned part,
                         const void *data, size_t length);
void extents_remove_advice(struct extents_batch *batch, unsigned kind, unsigned first_part);
/* Batches commit in the order of this call. Follow it with one of the next two, which free. */
void extents_submit(struct extents_batch *batch, enum catalog_level level);
/* Waits for the commit. After an error the batch may or may not take effect. */
int extents_finish(struct extents_batch *batch);
void extents_detach(struct extents_batch *batch);
