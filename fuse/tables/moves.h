/* Calls use paths, with no lock held, so a rename or unlink through the mount can overtake them.
 * A call reads the tables' clock when it works out its path, and asks afterwards whether anything
 * on that path has moved. The answer may be a false yes, never a false no. */
#pragma once

#include <stdbool.h>

#include "tables.h"

/* The caller owns it, and keeps it and the paths alive from begin to end. */
struct move {
        const char *paths[2]; /* The second is NULL for a removal. */
        pthread_t thread;
        LIST_ENTRY(move) entry;
};

void moves_adopt(struct tables *tables);
void move_begin(struct tables *tables, struct move *move);
/* Call it once the tables show the move, if it was made. inherited: an earlier worker began it. */
void move_end(struct tables *tables, struct move *move, bool made, bool inherited);

/* Whether another thread has moved, or is moving, the path or a folder above it. */
bool moves_overtook(struct tables *tables, const char *path, uint64_t clock);
/* Waits, without the mutex, until no other thread is moving it. */
void moves_wait(struct tables *tables, const char *path);

/* The same for a file's data: whether a writer has come and gone. */
void moves_note_write(struct tables *tables, uint64_t inode);
bool moves_write_overtook(struct tables *tables, uint64_t inode, uint64_t clock);
