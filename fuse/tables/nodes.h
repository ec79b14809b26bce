/* Nodes, and the choice of one for a lookup or an open.
 *
 * N1: all handles of a node are by passthrough with one backing id, or none is.
 * N2: a node's page cache never mixes two versions, unless the file changed in place under it.
 * N3: while a file has a writer, every new open shares the writer's node. */
#pragma once

#include "cache/version.h"
#include "tables.h"

void nodes_adopt(struct tables *tables);

/* The node that a lookup which saw this status gives out, or NULL if the table is full. It has not
 * been counted: count it, or collect it. */
struct node *nodes_for_lookup(struct tables *tables, struct file *file, const struct stat *status);
/* The same, but one that no other lookup gives out. */
struct node *nodes_apart(struct tables *tables, struct file *file, const struct stat *status);
/* The same for a handle that is being opened. */
struct node *nodes_for_open(struct tables *tables, struct file *file, const struct handle *handle);

/* The kernel is being told this status. Returns whether that is a new version. */
bool node_observe(struct node *node, const struct stat *status);
struct version node_version(struct tables *tables, const struct node *node);
void node_forget(struct tables *tables, struct node *node, uint64_t lookups);
/* Frees it if nothing needs it (T3). */
void node_collect(struct tables *tables, struct node *node);

struct handle *node_first_handle(struct tables *tables, const struct node *node);
/* 0 unless it is open by passthrough. */
int node_backing_id(struct tables *tables, const struct node *node);

struct node *file_current_node(struct tables *tables, const struct file *file);
struct node *file_writers_node(struct tables *tables, const struct file *file);
/* Every handle on every node of the file, starting from NULL. */
struct handle *file_step_handle(struct tables *tables, const struct file *file,
                                const struct handle *handle);
/* Whether we hold it open on the source, which keeps its inode number from being reused. */
bool file_is_anchored(struct tables *tables, const struct file *file);
