/* Each file's entries in libfuse's table. */
#pragma once

#include <fuse_lowlevel.h>

void lookup_add_operations(struct fuse_lowlevel_ops *operations);
void attributes_add_operations(struct fuse_lowlevel_ops *operations);
void xattrs_add_operations(struct fuse_lowlevel_ops *operations);
void folders_add_operations(struct fuse_lowlevel_ops *operations);
void open_add_operations(struct fuse_lowlevel_ops *operations);
void read_add_operations(struct fuse_lowlevel_ops *operations);
void release_add_operations(struct fuse_lowlevel_ops *operations);
void create_add_operations(struct fuse_lowlevel_ops *operations);
void rename_add_operations(struct fuse_lowlevel_ops *operations);
void alter_add_operations(struct fuse_lowlevel_ops *operations);
void write_add_operations(struct fuse_lowlevel_ops *operations);
void locks_add_operations(struct fuse_lowlevel_ops *operations);
