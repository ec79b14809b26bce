/* One disk's copy of the ledger: its file, and the rows in it. */
#pragma once

#include <sys/types.h>

#include "policy/database.h"
#include "policy/ledger.h"

/* Every row ends with a checksum of its other columns, since SQLite keeps none. */
enum ledger_table {
        TABLE_STATE,
        TABLE_RULES,
        TABLE_PINS,
        TABLE_COUNT
};

struct ledger_state {
        int64_t generation; /* 0 until the first change */
        uint32_t last_rule_id;
        uint64_t last_pin_id;
};

struct replica {
        int folder_fd;
        const char *folder;
        struct database *database; /* NULL while there is no file, or it is unreadable */
        struct ledger_state state;
        ino_t inode; /* of the open file */
        int error;   /* Why the file cannot be read. It is then left alone. */
};

/* Opens and checks the file, if there is one. -EUCLEAN if it is damaged. */
int replica_open(struct replica *replica);
/* Whether the open file has been removed or replaced. */
bool replica_is_lost(const struct replica *replica);
/* Writes a lost file anew, from the connection that still has it open. */
int replica_restore(struct replica *replica);
int replica_set_aside(const struct replica *replica);
unsigned replica_count_aside(const struct replica *replica);

/* Runs write() and records the state, in one synced transaction. Makes the file if need be. */
int replica_change(struct replica *replica, const struct ledger_state *state,
                   int (*write)(struct database *database, const void *context),
                   const void *context);

extern const struct database_format ledger_format;

/* Checks every row and its meaning. */
int rows_check(struct database *database, struct ledger_state *state);
/* Replaces the rules and pins by those of `from`, a struct database. */
int rows_copy(struct database *database, const void *from);
int rows_write_state(struct database *database, const struct ledger_state *state);
/* `set` is a struct rule_set. */
int rows_write_rules(struct database *database, const void *set);
int rows_read_rules(struct database *database, uint32_t last_id, struct rule_set **set);
int rows_write_pin(struct database *database, const struct ledger_pin *pin, uint64_t id);
int rows_remove_pin(struct database *database, uint64_t id);
int rows_read_pins(struct database *database,
                   int (*visit)(void *context, const struct ledger_pin *pin), void *context);
