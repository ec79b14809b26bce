/* The bracket around a change to a name or to attributes. It keeps what is cached of them from
 * being used, and carries the file's data over to its new ctime. Neither needs the mutex. */
#pragma once

#include "call.h"

struct change {
        struct call *call;
        struct file *file; /* held by the caller; NULL if the name has none, or none is known */
        struct metadata_change bracket;
        bool has_copy;
        struct stat before; /* if it has */
};

/* Comes first. A bracket drops what is cached, and with the source away that is all there is. */
int change_check_possible(struct call *call);
void change_begin(struct change *change, struct call *call, struct file *file, const char *path,
                  enum metadata_scope scope);
/* new_path is where the file is now, or NULL if the change took its name away. */
void change_end(struct change *change, int result, const char *new_path);
