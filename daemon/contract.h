/* All that passes between a keeper and its workers. It lies in the region's keeper part, and with
 * the signals below it is a format: a keeper outlives upgrades, so fields are only ever appended,
 * and a field that an older keeper does not know reads as 0.
 *
 * K1: a worker starts only when no thread of the last can read a request or run its own code.
 * K2: a worker records no descriptor and reads no request before it sets is_ready. Until then the
 *     last holder's table is the true one, and a failed start goes back to it.
 * K3: a holder gets an order only after its worker has ended.
 * K4: a worker writes only the slot that is not running, and only while none is proposed. A slot
 *     becomes the running one only when a worker has started with it. */
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include "base/settings.h"
#include "cache/source.h"
#include "fuse/region.h"

#define CONTRACT_VERSION 1
#define CONTRACT_WORKER_OPTION "--worker"

/* To the keeper: look at the contract. */
#define SIGNAL_LOOK SIGUSR1
/* To the keeper: replace the worker with one from the installed binary. */
#define SIGNAL_UPGRADE SIGHUP
/* To a worker: make a holder, if holder_pid is 0. */
#define SIGNAL_MAKE_HOLDER SIGUSR1
/* To a holder: start the next worker. */
#define SIGNAL_START_WORKER SIGUSR1
/* To a holder: close everything, and end. */
#define SIGNAL_RETIRE SIGUSR2

#define CONTRACT_TEXT_BYTES 4096
#define CONTRACT_LIST_BYTES (128 * KIB)
#define CONTRACT_MAX_DISKS 64
#define CONTRACT_MAX_ARGUMENTS 255

/* Strings, each with its NUL. */
struct contract_list {
        uint32_t count;
        char text[CONTRACT_LIST_BYTES];
};

/* What the configuration and the command line gave, with the paths as they were typed. A worker
 * takes from it all but what is fixed for the life of the mount. */
struct contract_slot {
        struct contract_list arguments;
        char rules[32 * KIB];
        uint32_t changes_freshness;
};

struct contract {
        /* Written by the keeper before the first worker. */
        uint32_t version;
        int32_t keeper_pid;
        int32_t device_fd;
        int32_t listen_fd;
        int32_t disk_fds[CONTRACT_MAX_DISKS]; /* -1 where there is none */
        int32_t oom_score_adjustment;         /* the one that the keeper was started with */
        char source_mountpoint[CONTRACT_TEXT_BYTES];
        char source_type[64];
        /* For settings_parse(), each with its NUL. The keeper never reads them again. */
        uint32_t argument_count;
        char arguments[CONTRACT_LIST_BYTES];

        /* Written by the keeper before a start. */
        char binary[64];                  /* a path to the keeper's descriptor of it */
        _Atomic uint32_t descriptor_room; /* No holder has a descriptor at or above this. */
        _Atomic uint32_t has_served;      /* 0 while `emberfs mount` still waits */
        _Atomic uint32_t recent_crashes;  /* in a row, each soon after its start; kills aside */

        /* Cleared by the keeper before a start. The kernel writes each id as it makes the process,
         * so the keeper knows them whenever a kill falls. */
        _Atomic int32_t worker_pid; /* or a negative errno */
        _Atomic int32_t holder_pid;
        _Atomic uint32_t is_ready;
        char start_failure[CONTRACT_TEXT_BYTES];

        /* Written by the keeper after SIGNAL_UPGRADE: first the text, which is empty on success. */
        char upgrade_failure[CONTRACT_TEXT_BYTES];
        _Atomic uint32_t upgrades_tried;

        /* Cleared by the keeper before a start. The errno, if the binary cannot be run at all. */
        _Atomic int32_t exec_error;

        /* Only for a mount with --config. Slots count from 1, and 0 is none. */
        struct contract_list command_line;
        struct contract_slot slots[2];
        _Atomic uint32_t running_slot;
        _Atomic uint32_t
                proposed_slot;       /* A worker sets it, and the keeper clears it last of all. */
        _Atomic uint32_t trial_slot; /* The keeper sets it while a worker starts with that. */
        /* The kernel may trust what it was told under earlier settings. The workers' own. */
        _Atomic uint32_t owes_distrust;
        /* Written by the keeper after a proposal, as after an upgrade. */
        char reload_failure[CONTRACT_TEXT_BYTES];
        _Atomic uint32_t reloads_tried;
};

struct contract *contract_of(struct region *region);
/* Records the settings and the source's identity, and has no descriptors yet. */
int contract_write(struct contract *contract, const struct settings *settings,
                   const struct source_identity *identity, struct failure *failure);
int contract_read(struct contract *contract, struct settings *settings,
                  struct source_identity *identity, struct failure *failure);
int contract_read_slot(struct contract *contract, uint32_t number, struct settings *settings,
                       struct failure *failure);
/* Has the keeper try a worker with these settings (K4). */
int contract_propose(struct contract *contract, const struct settings *settings,
                     bool changes_freshness, struct failure *failure);
/* Ends the strings with NULL. They stay in the list. */
void contract_unpack(struct contract_list *list, char *strings[CONTRACT_MAX_ARGUMENTS + 1]);
/* Calls visit() for each descriptor that the keeper gives its workers, the region's aside. */
void contract_visit_descriptors(const struct contract *contract, void (*visit)(int fd));
