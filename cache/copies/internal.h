/* What the files of this folder share.
 *
 *   read.c -> stored.c (a hit), or fill.c -> write.c -> record.c (a miss); reclaim.c makes room
 *
 * E1: an extent is recorded only after its data is synced.
 * E2: an extent is punched only after its removal from the catalog is durable, and never in a file
 *     that may have been lent.
 * E3: every byte that is read from a disk is checked. So a reader needs no hold on an extent: if
 *     the check fails, the extent's generation tells eviction from damage.
 * E4: a copy holds bytes of one version, which the source still had after they were read.
 * E5: the store is charged for exactly the extents that are not EXTENT_ABSENT, and for grown_steps.
 * E6: an extent is in the eviction order if it is stored, and held there while its copy is lent
 *     or kept.
 * E7: a doomed copy counts as empty. Its disk's reclaimer unlinks the file once no loan is left,
 *     and the copy may then fill again under a new id. One that is doomed and lent is retired.
 * E8: a batch of catalog changes is built and submitted in one hold of the mutex, so the catalog
 *     passes through the same states as memory.
 *
 * Locks: one mutex guards all that can change here, and no I/O happens under it. The store's, the
 * catalog's and the pools' own locks nest inside it. copy->busy is the right to change a file: take
 * it last, and never wait for room while holding it. */
#pragma once

#include <errno.h>
#include <string.h>
#include <sys/queue.h>

#include "../catalog/extents.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/pool.h"
#include "base/table.h"
#include "cache/copies.h"
#include "cache/distance.h"
#include "cache/store.h"
#include "policy/eviction.h"

#define BLOCK_BYTES (4 * KIB) /* What one checksum covers. */
#define EXTENT_BLOCKS (EXTENT_BYTES / BLOCK_BYTES)
#define MAX_COPY_BYTES (GIB * 16 * 1024) /* Larger files are read through. */
#define PATIENCE_NS (30 * SECOND_NS)     /* The longest wait for other background work. */
#define GROWTH_STEP_BYTES (64 * KIB)     /* In which a file's growth is charged. */
#define SIGHTING_SLOTS 4096
#define SPARE_BUFFERS 16
#define MAX_VICTIMS 256
#define MAX_KEEPS 127

enum extent_state {
        EXTENT_ABSENT,
        EXTENT_WRITTEN,
        EXTENT_SYNCED,
        EXTENT_LEAVING, /* Evicted, and not yet punched. */
};

struct extent {
        union {
                struct eviction_item item;
                struct copy *next_doomed; /* In the first extent of a queued copy. */
        };
        uint32_t index;
        uint16_t generation; /* Rises when the data leaves. */
        uint8_t state;
        bool fetched : 1; /* A fill holds the data, on its way to the disk. */
        bool awaited : 1; /* Counted in its shelf's leaving_bytes. */
};

/* Only a copy that is referenced has one. */
struct copy_name {
        struct table_entry entry; /* By copy. */
        LIST_ENTRY(copy_name) link;
        struct copy *copy;
        char path[];
};

/* A million of these lie idle: with one extent it is 120 bytes, which malloc() makes 128. */
struct copy {
        struct table_entry entry;             /* By inode, unless retired. */
        struct version version;               /* Only ctime changes. */
        uint64_t id;                          /* 0 while there is no file */
        struct eviction_group *_Atomic group; /* Change it with order_regroup(). */
        uint32_t references;
        uint32_t loans;
        uint32_t stored_count;
        uint32_t seal;        /* See seal.c. */
        uint32_t grown_steps; /* Charged for mirrored writes beyond the version's size. */
        uint8_t disk;
        bool placed : 1;  /* disk is chosen, for good */
        bool retired : 1; /* Never found or read again. */
        bool drifted : 1; /* The source's ctime is another, so nothing more can be kept. */
        bool doomed : 1;
        bool queued : 1; /* The reclaimer has it. */
        bool busy : 1;
        bool ever_lent : 1;
        bool verifying : 1;
        bool unsaved : 1;  /* Marks it while a batch is built. */
        uint8_t keeps : 7; /* See copy_keep(). */
        uint8_t fetched_count;
        struct extent extents[];
};

/* One extent's checksums. */
struct sums {
        struct table_entry entry;
        TAILQ_ENTRY(sums) link; /* Among the unrecorded while copy is set, else by last use. */
        struct copy *copy;      /* A reference. */
        uint64_t id;
        uint32_t index;
        uint16_t generation;
        uint16_t count;
        uint64_t fresh[EXTENT_BLOCKS / 64]; /* Blocks that no reader has been given yet. */
        uint32_t values[];
};

TAILQ_HEAD(sums_list, sums);

enum fill_state {
        FILL_WANTED,
        FILL_FETCHING,
        FILL_WRITING,
        FILL_ENDED,
};

enum fill_purpose {
        FILL_FOR_READER,
        FILL_AHEAD,
        FILL_PRELOAD,
};

/* One extent on its way from the source to the disk. */
struct fill {
        struct table_entry entry; /* Until it has ended. */
        struct task fetch_task;
        struct task write_task;
        pthread_cond_t advanced;
        struct copy *copy;
        struct eviction_group *group; /* Which expects its bytes. */
        struct source_file *file;     /* fetch_task's */
        LIST_ENTRY(fill) holding;     /* Until fetch_task has let go of the file. */
        struct sums *sums;            /* Until the extent is stored. */
        char *data;
        size_t length;
        uint32_t index;
        unsigned references;
        enum fill_state state;
        bool is_preload;
        bool readable; /* data is good, and no longer changes */
        int error;     /* Once ended: why it was not kept. */
};

/* An evicted extent that is yet to be punched. */
struct victim {
        struct copy *copy; /* A reference. */
        uint64_t id;
        uint32_t index;
};

/* One disk's share of the copies. */
struct shelf {
        struct copies *copies;
        unsigned disk;
        bool ready; /* Loaded and swept, so the store's figures are true. */

        uint64_t loaded_id;   /* Rows up to this one are in memory. */
        struct table claimed; /* Ids taken ahead of the load, which it and the sweep leave alone. */

        struct copy *doomed;
        struct copy *stuck;     /* Doomed, but the unlink failed. */
        uint64_t pending_bytes; /* In fills. */
        uint64_t placing_bytes; /* Of those, what has its room. */
        uint64_t leaving_bytes; /* Evicted, and soon free. */
        struct victim victims[MAX_VICTIMS];
        unsigned victim_count;
        struct eviction_newcomer presser; /* For whose like reclaim keeps ahead of need. */
        int64_t pressed_until_ns;
        int64_t refusing_until_ns;
        uint64_t wanted_bytes;   /* What the waiting writers need. */
        uint64_t futile_rounds;  /* Of reclaim, that found nothing to free. */
        uint64_t expected_bytes; /* Of lent files that were just unlinked. */
        int64_t expected_until_ns;
        int64_t retry_ns;    /* For the stuck. */
        int64_t give_way_ns; /* The next eviction on a full disk. */
        bool reclaiming;
        pthread_cond_t reclaim_wanted;

        bool recalled; /* See recall.c. */
        bool saving;
        uint64_t saved_changes;
        int64_t save_due_ns;

        struct sums_list unrecorded;
        uint64_t written_count;
        uint64_t recorded_count;
        pthread_cond_t record_wanted;

        pthread_t threads[2];
        unsigned thread_count;
};

struct sighting {
        int64_t ctime_s;
        int64_t seen_ns;
};

struct copies {
        struct store *store;
        struct catalog *catalog;
        struct counters *counters;
        struct pool *fetchers; /* May block on the source for ever. */
        struct pool *writers;
        struct pool *verifiers;
        struct pool *drafters;
        unsigned shelf_count;
        atomic_uint loading_count;
        _Atomic uint64_t cached_bytes;
        _Atomic uint64_t cached_files;
        struct distance check_distance; /* Of the check of a version that follows a fetch. */

        pthread_mutex_t mutex;
        pthread_cond_t changed; /* Background work has advanced. */
        bool stopping;
        pthread_cond_t stop_wanted;
        int64_t scrub_interval_ns; /* 0 is never */
        pthread_t scrubber;
        bool has_scrubber;
        unsigned flushing_count;
        struct eviction *order;
        uint64_t
                started_ms; /* Stands for the last read of what was loaded, until it is recalled. */
        struct table by_inode;
        LIST_HEAD(, copy_name) names;
        struct table names_by_copy;
        struct tally *tallies; /* Opens, for admit_after. */
        int64_t expiry_due_ns;
        uint64_t draft_bytes; /* In memory. */
        struct table fills;
        LIST_HEAD(, fill) holding_fills;
        uint64_t flight_bytes;
        uint64_t preload_flight_bytes; /* Part of the above. */
        LIST_HEAD(, reservation) reservations;
        unsigned writing_count;
        bool congested; /* A reader waited in vain, and no write has ended since. */
        struct table sums;
        struct sums_list idle_sums;
        size_t idle_sums_bytes;
        void *spare_buffers[SPARE_BUFFERS];
        unsigned spare_count;
        struct sighting sightings[SIGHTING_SLOTS];
        struct shelf shelves[SETTINGS_MAX_DISKS];
};

static inline void copies_lock(struct copies *copies)
{
        pthread_mutex_lock(&copies->mutex);
}

static inline void copies_unlock(struct copies *copies)
{
        pthread_mutex_unlock(&copies->mutex);
}

/* Returns false once the deadline has passed. */
static inline bool copies_wait(struct copies *copies, int64_t deadline_ns)
{
        return clock_condition_wait(&copies->changed, &copies->mutex, deadline_ns);
}

/* Needs no mutex. */
static inline struct copies *copies_of(const struct copy *copy)
{
        return eviction_owner(copy->group);
}

static inline struct shelf *copy_shelf(const struct copy *copy)
{
        return &copies_of(copy)->shelves[copy->disk];
}

static inline struct store_file copy_file(const struct copy *copy)
{
        return (struct store_file){copy->id, copy->disk};
}

static inline uint32_t copy_extent_count(const struct copy *copy)
{
        return (uint32_t)howmany(copy->version.size_bytes, EXTENT_BYTES);
}

static inline bool copy_is_whole(const struct copy *copy)
{
        return copy->stored_count == copy_extent_count(copy);
}

static inline bool shelf_has_failed(const struct shelf *shelf)
{
        return store_disk_state(shelf->copies->store, shelf->disk) == DISK_FAILED;
}

static inline size_t extent_length(const struct copy *copy, uint32_t index)
{
        return MIN(EXTENT_BYTES, copy->version.size_bytes - index * EXTENT_BYTES);
}

static inline uint64_t extent_footprint(const struct copy *copy, uint32_t index)
{
        return store_footprint(copies_of(copy)->store, copy->disk, extent_length(copy, index));
}

static inline bool extent_is_stored(const struct copy *copy, uint32_t index)
{
        uint8_t state = copy->extents[index].state;

        return !copy->doomed && (state == EXTENT_WRITTEN || state == EXTENT_SYNCED);
}

/* Names an extent to the eviction policy, cached or not. */
static inline uint64_t extent_key(const struct copy *copy, uint32_t index)
{
        return (hash_number(copy->version.inode) + index) | UINT64_C(1) << 63;
}

/* Part of one extent, and who is to get it. */
struct piece {
        struct copy *copy;
        uint32_t index;
        size_t start;
        size_t length;
        void (*deliver)(void *context, const void *data, size_t length);
        void *context;
};

/* Call these with the mutex held. Those marked "waits" release it meanwhile. */

/* With one reference, and in no table. */
struct copy *copy_create(struct copies *copies, const struct version *version);
struct copy *copy_hold(struct copy *copy);
void copy_release(struct copy *copy);
void copy_retire(struct copy *copy);
/* Gives up the file and all that it holds. */
void copy_doom(struct copy *copy);
/* Dooms the file with this id, if the copy still has it, and tells the admin. Returns
 * whether it did. */
bool copy_report_damage(struct copy *copy, uint64_t id, const char *symptom);
uint64_t copy_stored_bytes(const struct copy *copy);
uint64_t copy_charged_bytes(const struct copy *copy);
/* Takes busy. Waits. */
void copy_occupy(struct copy *copy);
void copy_vacate(struct copy *copy);
/* Sets the state and keeps the counts. The eviction order is the caller's. */
void extent_set_state(struct copy *copy, uint32_t index, enum extent_state state);

/* NULL if only the catalog has it. */
const char *name_of(const struct copy *copy);
/* A NULL path changes nothing. */
void name_set(struct copy *copy, const char *path);
void name_clear(struct copy *copy);

bool treat_is_pinned(const struct copy *copy);
/* Compares what is recorded of them. */
bool treat_same_terms(const struct treatment *a, const struct treatment *b);
int treat_assign(struct copy *copy, const struct treatment *treatment, uid_t user);
void treat_on_open(struct copy *copy, const struct copy_request *request);
void treat_bypass(struct copies *copies, const struct copy_request *request);
/* Whether a file with no copy has been opened often enough to get one. */
bool treat_admits(struct copies *copies, const struct copy_request *request);
/* Retires the copy, and returns the bytes that this evicts. */
uint64_t treat_drop(struct copy *copy);
/* Evicts some of what has expired, and says how soon to call again. */
int64_t treat_expire(struct copies *copies);

struct copy *index_find(struct copies *copies, uint64_t inode);
int64_t settle_remaining_ns(struct copies *copies, const struct version *version);

/* A buffer of at least this length, up to EXTENT_BYTES. Return it with the same length. */
void *buffer_take(struct copies *copies, size_t length);
void buffer_return(struct copies *copies, void *buffer, size_t length);

struct sums *sums_find(struct copies *copies, uint64_t id, uint32_t index);
/* Takes them over. They stay at least until sums_unpin() if their copy is set. */
void sums_insert(struct copies *copies, struct sums *sums);
void sums_unpin(struct copies *copies, struct sums *sums);
/* For an extent that has left the disk. */
void sums_drop(struct copies *copies, uint64_t id, uint32_t index);
void sums_trim(struct copies *copies, size_t limit_bytes);
/* How many of the piece's bytes are given out for the first time since they were fetched. */
size_t sums_take_fresh(struct sums *sums, const struct piece *piece);

struct fill *fill_find(struct copy *copy, uint32_t index);
/* For an extent that is neither stored nor being filled. -EAGAIN if too much is in flight; any
 * other error if it would not be kept. Follow it with fill_start() or fill_await(). */
int fill_begin(struct copy *copy, uint32_t index, enum fill_purpose purpose,
               uint64_t wanted_since_ms, struct fill **fill);
/* Has it fetched in the background. */
void fill_start(struct fill *fill, struct source_file *file);
/* Waits until the state is reached, and fetches on this thread if nobody has begun to. */
void fill_await(struct fill *fill, struct source_file *file, enum fill_state state);
/* Where checking the version costs a round trip, and nobody has begun to fetch: reads on this
 * thread, and returns true unless that went wrong. The data is then good for this reader alone, as
 * a read-through would be, and fill_check() must follow. Both wait. */
bool fill_read_unchecked(struct fill *fill, struct source_file *file);
void fill_check(struct fill *fill, struct source_file *file);
void fill_end(struct fill *fill, int error);
void fill_release(struct fill *fill);

void ahead_advance(const struct copy_read *read, size_t length);

/* The eviction order's clock. */
uint64_t order_now_ms(void);
void order_add(struct copy *copy, uint32_t index, uint64_t read_ms);
void order_remove(struct copy *copy, uint32_t index);
void order_read(struct copy *copy, uint32_t index);
/* Applies eviction_hold(), eviction_let_go() or eviction_read() to all that is stored. */
void order_apply(struct copy *copy,
                 void (*apply)(struct eviction *, struct eviction_item *, uint64_t));
void order_regroup(struct copy *copy, struct eviction_group *group);
/* All that is stored goes first, and gives way at once. */
void order_release(struct copy *copy);
struct copy *order_copy_of(struct eviction_item *item, uint32_t *index);

/* Delivers a stored piece, and says how much of it was fresh. On an error, nothing;
 * -EBADMSG if it has reported damage. Waits. */
int stored_read(const struct piece *piece, size_t *fresh_bytes);

/* As copy_verify(). *seal becomes that of the file that was checked, or 0 if it was not whole
 * throughout. progress() may be NULL, and runs without the mutex. Waits. */
int seal_verify(struct copy *copy, bool (*progress)(void *context, uint64_t bytes), void *context,
                uint32_t *seal);
/* Checks a whole copy against its checksums in the background, and seals it if it is sound. */
void seal_renew(struct copy *copy);

void record_queue(struct copy *copy, struct sums *sums);
void record_save(struct extents_batch *batch, struct copy *copy);
/* Saves the copy's row by itself, without waiting. */
void record_update(struct copy *copy);

/* Queues a doomed copy, unless it is lent. */
void reclaim_queue(struct copy *copy);
/* Evicts a stored extent of a copy that is not lent, and the whole copy if it ever was. Returns
 * false, having done nothing, while the reclaimer is too far behind. */
bool room_evict(struct copy *copy, uint32_t index);
/* Chooses the copy's disk, if it has none. */
int room_place(struct copy *copy);
/* Notes a piece that is read while its extent is not cached, and gives its wanted_since_ms. */
uint64_t room_note_miss(const struct piece *piece);
/* Whether an extent that is not cached should be. If so, what must give way has been evicted. */
bool room_admits(struct copy *copy, uint32_t index, uint64_t wanted_since_ms);
/* What is free or soon will be, once the disk is within its limit. Negative if it is not. */
int64_t room_coming_bytes(struct shelf *shelf);
/* Waits for the room. */
int room_reserve(struct shelf *shelf, uint64_t bytes);

/* Waits. */
void recall_save(struct shelf *shelf);

bool load_is_claimed(struct shelf *shelf, uint64_t id);
void load_drop_claims(struct shelf *shelf);

/* Call these without the mutex. */

struct sums *sums_create(size_t extent_bytes);
/* From the data of the extent with their index. */
void sums_compute(struct sums *sums, const char *data, size_t length);
/* offset is that of the block in the file. */
uint32_t sums_of_block(const void *data, size_t length, uint64_t offset);

/* A change to a file, by the holder of busy. seal_check() tells whether the file is as we left it;
 * if so, seal_take() gives the seal to set afterwards. */
int seal_check(struct copy *copy, struct store_file file, uint32_t seal, bool *intact);
uint32_t seal_take(struct copy *copy, struct store_file file);
/* As seal_check(), but returns a descriptor of the file. */
int seal_open(struct copy *copy, struct store_file file, uint32_t seal, bool *intact);
/* Makes the file of a small copy from all its data, and gives the seal to set. */
int seal_create(struct copy *copy, struct store_file file, const void *data, uint32_t *seal);
/* Of a copy that is not lent and was never handed over. The caller holds busy. */
int seal_punch(struct copy *copy, uint32_t first, uint32_t count);

void write_run(struct task *task);

/* What the load found in the catalog, by rising id. */
struct inventory {
        struct inventory_item {
                uint64_t id;
                uint64_t inode;
                bool has_file;
        } * items;
        size_t count;
        size_t capacity;
};

/* Brings an inode's copy into memory, if the load has yet to. */
void load_inode(struct copies *copies, uint64_t inode);
/* After an error, both can be called again. */
int load_shelf(struct shelf *shelf, struct inventory *inventory);
void recall_restore(struct shelf *shelf);
int sweep_shelf(struct shelf *shelf, struct inventory *inventory);

void *scrub_run(void *copies);

/* A shelf's two threads. */
void *record_run(void *shelf);
void *reclaim_run(void *shelf);
