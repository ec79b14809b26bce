/* What a preload has found, and its stages: survey.c -> preload.c and plan_pins.c -> fetch.c */
#pragma once

#include "base/table.h"
#include "cache/reservation.h"
#include "walk.h"

/* One name of a regular file that the caller may read. */
struct planned_file {
        struct table_entry entry; /* by inode */
        struct version version;
        uint64_t counted_bytes; /* What it has added to the figures' cached bytes. */
        uint16_t demand;        /* Its index in the reservation. */
        bool is_alias;          /* Another name of it has the room. */
        bool is_left_out;
        bool is_kept;
        bool is_whole;
        char path[];
};

/* A folder that is known to be no symlink, or a tree that was named. */
struct planned_place {
        struct table_entry entry; /* by path */
        uint64_t pin_bytes;
        bool is_folder;
        bool is_entered;
        bool is_named;
        char path[];
};

struct plan {
        struct cache *cache;
        const struct tree_request *request;
        struct tree_figures *figures;
        int64_t started_wall_ns;
        const char **names;
        atomic_bool overflowed;

        pthread_mutex_t lock; /* for all that follows, while threads run */
        struct table places;
        struct table by_inode;
        struct planned_file **files;
        size_t file_count;
        size_t file_room;
        uint64_t pinned_bytes; /* The footprint of the files that pins cover already. */
        int64_t next_fetch_ns; /* for the rate */
        struct reservation reservation;
};

/* Finds the files and their demands, and records the metadata. Fetches no data. */
int plan_survey(struct plan *plan);
struct planned_place *plan_find_place(const struct plan *plan, const char *path);
uint64_t plan_footprint(const struct plan *plan, const struct planned_file *file);
/* Pins the files that are not left out. `complete` says that none is. */
int plan_pin(struct plan *plan, bool complete);
/* Keeps what is cached of the files that are not left out, and then copies the rest. */
int plan_fetch(struct plan *plan);
/* Brings the file's share of the figures up to date, and returns its cached bytes. */
uint64_t plan_recount(struct plan *plan, struct planned_file *file);
