/* L1: replicas with the same generation hold the same rows, configured rules aside.
 * L2: a generation is also at least the wall clock, so of two disks that were changed apart from
 *     each other, the later change wins. Configured rules only count it up by one: every mount
 *     brings them anew, so they must never outvote what was added on a disk that is away.
 * L3: a file that cannot be read is never written, and while it may be the only copy, nothing is.
 */
#include <errno.h>
#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "replica.h"

struct ledger {
        atomic_uint damaged_count;

        pthread_mutex_t mutex; /* for all below */
        struct replica replicas[SETTINGS_MAX_DISKS];
        unsigned count;
};

struct pin_change {
        const struct ledger_pin *pins;
        size_t pin_count;
        const uint64_t *removed_ids;
        size_t removed_count;
        uint64_t last_id;
};

/* With no disk, the first replica is all zeros, which is an empty ledger. */
static struct replica *find_newest(struct ledger *ledger)
{
        struct replica *newest = &ledger->replicas[0];

        for (unsigned i = 1; i < ledger->count; i++)
                if (ledger->replicas[i].state.generation > newest->state.generation)
                        newest = &ledger->replicas[i];
        return newest;
}

/* Brings every replica up to the newest. */
static void spread(struct ledger *ledger)
{
        const struct replica *newest = find_newest(ledger);

        for (unsigned i = 0; i < ledger->count; i++) {
                struct replica *replica = &ledger->replicas[i];
                int result = 0;

                if (replica->state.generation < newest->state.generation)
                        result = replica_change(replica, &newest->state, rows_copy,
                                                newest->database);
                if (result < 0)
                        log_warning("cannot copy the rules and pins to %s: %s; they are safe in "
                                    "%s, so keep that --cache folder",
                                    replica->folder, error_text(result), newest->folder);
        }
}

static void report_trouble(struct ledger *ledger, struct replica *replica)
{
        const char *outcome = find_newest(ledger)->state.generation ? "another disk's copy is used"
                                                                    : "ALL RULES AND PINS ARE OFF";

        if (replica->error == -EUCLEAN && replica_set_aside(replica) == 0) {
                replica->error = 0;
                log_error("%s/" LEDGER_NAME " is damaged and is kept aside as " LEDGER_NAME
                          ".damaged*; %s; check emberfs policy list and emberfs pins",
                          replica->folder, outcome);
        } else if (replica->error) {
                log_error("cannot read %s/" LEDGER_NAME ": %s; %s; check the disk, and mount again",
                          replica->folder, error_text(replica->error), outcome);
        }
        ledger->damaged_count += replica_count_aside(replica) + (replica->error != 0);
}

static int open_replica(struct replica *replica, struct failure *failure)
{
        replica->error = replica_open(replica);
        if (replica->error == -EPROTONOSUPPORT)
                return failure_set(failure, replica->error,
                                   "the policy database %s/" LEDGER_NAME
                                   " has a newer format than this emberfs reads; upgrade emberfs, "
                                   "or give --cache another folder",
                                   replica->folder);
        return replica->error == -ENOMEM ? failure_set(failure, -ENOMEM, "out of memory") : 0;
}

int ledger_open(const struct settings *settings, const int *disk_fds, struct ledger **opened,
                struct failure *failure)
{
        struct ledger *ledger = calloc(1, sizeof(*ledger));

        if (!ledger)
                return failure_set(failure, -ENOMEM, "out of memory");
        pthread_mutex_init(&ledger->mutex, NULL);
        for (unsigned i = 0; i < settings->cache_count; i++) {
                if (disk_fds[i] < 0)
                        continue;
                struct replica *replica = &ledger->replicas[ledger->count++];

                *replica =
                        (struct replica){.folder_fd = disk_fds[i], .folder = settings->caches[i]};
                int result = open_replica(replica, failure);
                if (result < 0) {
                        ledger_close(ledger);
                        return result;
                }
        }
        for (unsigned i = 0; i < ledger->count; i++)
                report_trouble(ledger, &ledger->replicas[i]);
        spread(ledger);
        *opened = ledger;
        return 0;
}

static void restore_lost(struct ledger *ledger)
{
        for (unsigned i = 0; i < ledger->count; i++) {
                struct replica *replica = &ledger->replicas[i];

                if (!replica_is_lost(replica) || replica_restore(replica) < 0)
                        continue;
                ledger->damaged_count++;
                log_error("%s/" LEDGER_NAME " was removed or replaced while mounted, and has been "
                          "written anew with the rules and pins in force",
                          replica->folder);
        }
}

void ledger_mend(struct ledger *ledger)
{
        AUTO_LOCK(&ledger->mutex);

        restore_lost(ledger);
}

void ledger_close(struct ledger *ledger)
{
        if (!ledger)
                return;
        restore_lost(ledger);
        for (unsigned i = 0; i < ledger->count; i++)
                database_close(ledger->replicas[i].database);
        pthread_mutex_destroy(&ledger->mutex);
        free(ledger);
}

/* `state` is the newest replica's, with the ids that the change has given. */
static int commit(struct ledger *ledger, struct ledger_state state, int64_t now_ns,
                  int (*write)(struct database *database, const void *context), const void *context,
                  struct failure *failure)
{
        int64_t before = state.generation;
        const char *folder = "any cache folder";
        bool taken = false;
        int error = -ENOSPC;

        for (unsigned i = 0; before == 0 && i < ledger->count; i++)
                if (ledger->replicas[i].error)
                        return failure_set(failure, -EIO,
                                           "%s/" LEDGER_NAME " could not be read, so nothing was "
                                           "changed; check the disk, and mount again",
                                           ledger->replicas[i].folder);
        restore_lost(ledger);
        state.generation = MAX(now_ns, before + 1);
        for (unsigned i = 0; i < ledger->count; i++) {
                if (ledger->replicas[i].state.generation != before)
                        continue;
                folder = ledger->replicas[i].folder;
                error = replica_change(&ledger->replicas[i], &state, write, context);
                taken |= error == 0;
        }
        if (!taken)
                return failure_set(failure, error,
                                   "cannot record it in %s: %s; nothing was changed, so check "
                                   "that disk and its free space, and try again",
                                   folder, error_text(error));
        spread(ledger);
        return 0;
}

int ledger_load_rules(struct ledger *ledger, struct rule_set **set)
{
        AUTO_LOCK(&ledger->mutex);
        const struct replica *newest = find_newest(ledger);

        *set = NULL;
        return newest->database ? rows_read_rules(newest->database, newest->state.last_rule_id, set)
                                : 0;
}

static int save_rules(struct ledger *ledger, const struct rule_set *set, int64_t now_ns,
                      struct failure *failure)
{
        AUTO_LOCK(&ledger->mutex);
        struct ledger_state state = find_newest(ledger)->state;

        state.last_rule_id = MAX(state.last_rule_id, rule_set_last_id(set));
        return commit(ledger, state, now_ns, rows_write_rules, set, failure);
}

int ledger_save_rules(struct ledger *ledger, const struct rule_set *set, struct failure *failure)
{
        return save_rules(ledger, set, clock_wall_ns(), failure);
}

int ledger_save_configured(struct ledger *ledger, const struct rule_set *set,
                           struct failure *failure)
{
        return save_rules(ledger, set, 0, failure);
}

int ledger_load_pins(struct ledger *ledger,
                     int (*visit)(void *context, const struct ledger_pin *pin), void *context)
{
        AUTO_LOCK(&ledger->mutex);
        const struct replica *newest = find_newest(ledger);

        return newest->database ? rows_read_pins(newest->database, visit, context) : 0;
}

static int write_pins(struct database *database, const void *context)
{
        const struct pin_change *change = context;
        uint64_t last_id = change->last_id;
        int result = 0;

        for (size_t i = 0; result == 0 && i < change->removed_count; i++)
                result = rows_remove_pin(database, change->removed_ids[i]);
        for (size_t i = 0; result == 0 && i < change->pin_count; i++)
                result = rows_write_pin(database, &change->pins[i],
                                        change->pins[i].id ? change->pins[i].id : ++last_id);
        return result;
}

int ledger_change_pins(struct ledger *ledger, struct ledger_pin *pins, size_t pin_count,
                       const uint64_t *removed_ids, size_t removed_count, struct failure *failure)
{
        AUTO_LOCK(&ledger->mutex);
        struct ledger_state state = find_newest(ledger)->state;
        struct pin_change change = {pins, pin_count, removed_ids, removed_count, state.last_pin_id};

        for (size_t i = 0; i < pin_count; i++)
                state.last_pin_id += pins[i].id == 0;
        int result = commit(ledger, state, clock_wall_ns(), write_pins, &change, failure);
        for (size_t i = 0; result == 0 && i < pin_count; i++)
                if (pins[i].id == 0)
                        pins[i].id = ++change.last_id;
        return result;
}

unsigned ledger_damaged_count(const struct ledger *ledger)
{
        return ledger->damaged_count;
}
