/* Files and their names. */
#pragma once

#include "base/path.h"
#include "tables.h"

int files_adopt(struct tables *tables);

/* The file that the source shows under this name, made if it is new, and linked to the name. If
 * the name has been taken from it meanwhile, pass dead. Comes with a hold; NULL if a table is
 * full. */
struct file *files_bind(struct tables *tables, struct file *parent, const char *name,
                        const struct stat *status, bool dead);
struct file *files_find_name(struct tables *tables, struct file *parent, const char *name);
/* No file that is known now will be taken for this inode again. */
void files_unlist(struct tables *tables, uint64_t inode);

/* Gives the name to the file, and takes it from any other. */
int file_link(struct tables *tables, struct file *file, struct file *parent, const char *name);
/* Takes the name from the file, if it has it. */
void file_unlink(struct tables *tables, struct file *file, struct file *parent, const char *name);

/* Both take NULL. */
struct file *file_hold(struct file *file);
void file_release(struct tables *tables, struct file *file);
/* Frees it if nothing needs it (T3). */
void file_collect(struct tables *tables, struct file *file);

/* Its nth link, or NULL. A dead link is a file's only one. */
struct link *file_nth_link(struct tables *tables, const struct file *file, unsigned nth);
bool file_is_named(struct tables *tables, const struct file *file);
bool file_is_within(struct tables *tables, const struct file *file, const struct file *folder);
/* NULL stands for the root. Gives -ESTALE if a folder above has lost its name. */
int link_path(struct tables *tables, const struct link *link, char path[PATH_BYTES]);
