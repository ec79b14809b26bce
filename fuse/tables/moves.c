#include "moves.h"

#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/table.h"

/* A move whose caller was killed too is never run again, so the wait for it is bounded. */
#define INHERITED_MOVES_PATIENCE_NS (5 * SECOND_NS)

/* In the region, so that the next worker knows that the source may be ahead of the tables. */
static uint32_t *moves_under_way(struct tables *tables)
{
        return &tables->files.header->words[0];
}

static uint64_t *path_stamp(struct tables *tables, const char *path, size_t length)
{
        return &tables->path_stamps[hash_bytes(path, length, 0) % STAMP_COUNT];
}

void moves_adopt(struct tables *tables)
{
        tables->inherited_moves = *moves_under_way(tables);
        tables->inherited_moves_deadline_ns = clock_monotonic_ns() + INHERITED_MOVES_PATIENCE_NS;
}

void move_begin(struct tables *tables, struct move *move)
{
        move->thread = pthread_self();
        LIST_INSERT_HEAD(&tables->moves, move, entry);
        ++*moves_under_way(tables);
}

void move_end(struct tables *tables, struct move *move, bool made, bool inherited)
{
        tables->clock++;
        for (size_t i = 0; made && i < 2 && move->paths[i]; i++)
                *path_stamp(tables, move->paths[i], strlen(move->paths[i])) = tables->clock;
        LIST_REMOVE(move, entry);
        --*moves_under_way(tables);
        if (inherited && tables->inherited_moves) {
                tables->inherited_moves--;
                --*moves_under_way(tables);
        }
        pthread_cond_broadcast(&tables->move_ended);
}

static bool awaits_inherited(struct tables *tables)
{
        if (tables->inherited_moves &&
            clock_monotonic_ns() >= tables->inherited_moves_deadline_ns) {
                *moves_under_way(tables) -= tables->inherited_moves;
                tables->inherited_moves = 0;
        }
        return tables->inherited_moves > 0;
}

/* A thread that has a move of its own sees none, or two could wait for each other. */
static bool is_moving(struct tables *tables, const char *path)
{
        struct move *move = NULL;
        bool found = false;

        LIST_FOREACH (move, &tables->moves, entry) {
                if (pthread_equal(move->thread, pthread_self()))
                        return false;
                for (size_t i = 0; i < 2 && move->paths[i]; i++)
                        found = found || path_is_within(path, move->paths[i]);
        }
        return found || awaits_inherited(tables);
}

bool moves_overtook(struct tables *tables, const char *path, uint64_t clock)
{
        if (is_moving(tables, path))
                return true;
        if (tables->clock == clock)
                return false;
        for (size_t length = 1;; length++) {
                if ((path[length] == '/' || !path[length]) &&
                    *path_stamp(tables, path, length) > clock)
                        return true;
                if (!path[length])
                        return false;
        }
}

void moves_wait(struct tables *tables, const char *path)
{
        while (is_moving(tables, path))
                clock_condition_wait(&tables->move_ended, &tables->mutex,
                                     clock_monotonic_ns() + SECOND_NS);
}

void moves_note_write(struct tables *tables, uint64_t inode)
{
        tables->inode_stamps[hash_number(inode) % STAMP_COUNT] = ++tables->clock;
}

bool moves_write_overtook(struct tables *tables, uint64_t inode, uint64_t clock)
{
        return tables->inode_stamps[hash_number(inode) % STAMP_COUNT] > clock;
}
