#include "record.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/table.h"
#include "cache/version.h"

#define MAX_FACTS_BYTES MIB
#define MAX_LISTING_BYTES (60 * MIB) /* The catalog reads no more in one query. */

/* Followed by the name, with its NUL, and the value. Not aligned. */
struct stored_fact {
        struct asker asker;
        uint32_t length;
        int16_t result;
        uint8_t kind;
        uint8_t name_length;
};

_Static_assert(offsetof(struct record, body) ==
                       offsetof(struct record, head) + sizeof(struct record_head),
               "a row is the head and the body, in one piece");

static struct record_head head_of(const struct stat *status, int64_t now_ns)
{
        return (struct record_head){
                .recorded_ns = now_ns,
                .inode = status->st_ino,
                .device = status->st_rdev,
                .size_bytes = status->st_size,
                .blocks = status->st_blocks,
                .seconds = {status->st_atim.tv_sec, status->st_mtim.tv_sec, status->st_ctim.tv_sec},
                .nanoseconds = {(uint32_t)status->st_atim.tv_nsec,
                                (uint32_t)status->st_mtim.tv_nsec,
                                (uint32_t)status->st_ctim.tv_nsec},
                .mode = status->st_mode,
                .uid = status->st_uid,
                .gid = status->st_gid,
                .links = (uint32_t)status->st_nlink,
                .block_bytes = (uint32_t)status->st_blksize,
        };
}

static struct timespec time_of(const struct record_head *head, int which)
{
        return (struct timespec){head->seconds[which], head->nanoseconds[which]};
}

void record_status(const struct record *record, struct stat *status)
{
        const struct record_head *head = &record->head;

        *status = (struct stat){
                .st_ino = head->inode,
                .st_rdev = head->device,
                .st_size = head->size_bytes,
                .st_blocks = head->blocks,
                .st_atim = time_of(head, 0),
                .st_mtim = time_of(head, 1),
                .st_ctim = time_of(head, 2),
                .st_mode = head->mode,
                .st_uid = head->uid,
                .st_gid = head->gid,
                .st_nlink = head->links,
                .st_blksize = head->block_bytes,
        };
}

static int64_t record_ctime_ns(const struct record *record)
{
        return clock_timespec_ns(time_of(&record->head, 2));
}

static bool same_head(const struct record_head *a, const struct record_head *b)
{
        return a->inode == b->inode && a->size_bytes == b->size_bytes &&
               a->seconds[1] == b->seconds[1] && a->nanoseconds[1] == b->nanoseconds[1] &&
               a->seconds[2] == b->seconds[2] && a->nanoseconds[2] == b->nanoseconds[2] &&
               a->uid == b->uid && a->gid == b->gid && a->links == b->links &&
               (a->mode == b->mode || !a->mode || !b->mode);
}

bool record_same_state(const struct record *a, const struct record *b)
{
        return same_head(&a->head, &b->head);
}

bool record_matches(const struct record *record, const struct stat *status)
{
        struct record_head head = head_of(status, 0);

        return !record_is_absence(record) && same_head(&record->head, &head);
}

static struct record *create(struct record_head head, const void *body, size_t body_bytes,
                             size_t spare_bytes)
{
        struct record *record = calloc(1, sizeof(*record) + body_bytes + spare_bytes);

        if (!record)
                return NULL;
        atomic_init(&record->references, 1);
        record->head = head;
        record->body_bytes = body_bytes;
        if (body_bytes)
                memcpy(record->body, body, body_bytes);
        return record;
}

struct record *record_ref(struct record *record)
{
        atomic_fetch_add_explicit(&record->references, 1, memory_order_relaxed);
        return record;
}

void record_unref(struct record *record)
{
        if (record && atomic_fetch_sub(&record->references, 1) == 1) {
                free(record->slots);
                free(record);
        }
}

void record_replace(struct record **holder, struct record *record)
{
        record_unref(*holder);
        *holder = record;
}

size_t record_memory_bytes(const struct record *record)
{
        return sizeof(*record) + record->body_bytes + record->slot_count * sizeof(uint32_t);
}

struct record *record_of_file(const struct stat *status, int64_t now_ns)
{
        return create(head_of(status, now_ns), NULL, 0, 0);
}

struct record *record_of_absence(const struct record *folder, int64_t now_ns)
{
        struct record_head head = folder->head;

        head.recorded_ns = now_ns;
        head.mode = 0;
        return create(head, NULL, 0, 0);
}

static bool next_entry(const struct record *record, size_t *position, struct listing_entry *entry)
{
        const struct listing listing = {(char *)record->body, record->body_bytes, 0};

        return listing_next(&listing, position, entry);
}

static int index_listing(struct record *record)
{
        struct listing_entry entry;
        size_t position = 0;
        uint32_t count = 0;

        while (next_entry(record, &position, &entry))
                count++;
        if (position != record->body_bytes)
                return -EUCLEAN;
        record->part = NAME_LISTING;
        record->slot_count = 2 * count + 1;
        record->slots = calloc(record->slot_count, sizeof(uint32_t));
        if (!record->slots)
                return -ENOMEM;
        for (size_t start = position = 0; next_entry(record, &position, &entry); start = position) {
                size_t slot = hash_bytes(entry.name, strlen(entry.name), 0) % record->slot_count;

                while (record->slots[slot])
                        slot = (slot + 1) % record->slot_count;
                record->slots[slot] = (uint32_t)start + 1;
        }
        return 0;
}

bool record_lists(const struct record *listing, const char *name, size_t length)
{
        for (size_t slot = hash_bytes(name, length, 0) % listing->slot_count; listing->slots[slot];
             slot = (slot + 1) % listing->slot_count) {
                size_t position = listing->slots[slot] - 1;
                struct listing_entry entry;

                if (next_entry(listing, &position, &entry) && strlen(entry.name) == length &&
                    memcmp(entry.name, name, length) == 0)
                        return true;
        }
        return false;
}

struct record *record_of_listing(const struct stat *status, const struct listing *listing,
                                 int64_t now_ns)
{
        if (listing->length > MAX_LISTING_BYTES)
                return NULL;

        AUTO_RECORD struct record *record =
                create(head_of(status, now_ns), listing->bytes, listing->length, 0);
        return record && index_listing(record) == 0 ? take_pointer(&record) : NULL;
}

bool record_next_fact(const struct record *record, size_t *position, struct fact *fact)
{
        size_t left = record->body_bytes - *position;
        struct stored_fact stored;

        if (left < sizeof(stored))
                return false;
        memcpy(&stored, record->body + *position, sizeof(stored));

        const char *name = record->body + *position + sizeof(stored);
        size_t bytes = sizeof(stored) + stored.name_length + 1 + stored.length;
        if (bytes > left || name[stored.name_length])
                return false;
        *fact = (struct fact){
                stored.kind,  stored.asker, name, stored.result, name + stored.name_length + 1,
                stored.length};
        *position += bytes;
        return true;
}

bool record_find_fact(const struct record *record, struct fact *fact)
{
        struct fact found;

        for (size_t position = 0; record_next_fact(record, &position, &found);)
                if (found.kind == fact->kind && strcmp(found.name, fact->name) == 0 &&
                    memcmp(&found.asker, &fact->asker, sizeof(found.asker)) == 0) {
                        *fact = found;
                        return true;
                }
        return false;
}

static void append_fact(struct record *record, const struct fact *fact)
{
        struct stored_fact stored = {fact->asker, (uint32_t)fact->length, (int16_t)fact->result,
                                     (uint8_t)fact->kind, (uint8_t)strlen(fact->name)};
        char *end = mempcpy(record->body + record->body_bytes, &stored, sizeof(stored));

        end = stpcpy(end, fact->name) + 1;
        if (fact->length)
                end = mempcpy(end, fact->value, fact->length);
        record->body_bytes = (size_t)(end - record->body);
}

struct record *record_with_fact(const struct record *record, const struct fact *fact)
{
        size_t name_length = strlen(fact->name);
        size_t bytes = sizeof(struct stored_fact) + name_length + 1 + fact->length;

        if (name_length > UINT8_MAX || record->body_bytes + bytes > MAX_FACTS_BYTES)
                return NULL;

        struct record *grown = create(record->head, record->body, record->body_bytes, bytes);
        if (grown) {
                grown->outdated = record->outdated;
                append_fact(grown, fact);
        }
        return grown;
}

struct record *record_renewed(const struct record *fresh, const struct record *old)
{
        struct record *record = create(fresh->head, NULL, 0, old->body_bytes);
        struct fact fact;

        if (!record || record_ctime_ns(old) > old->head.recorded_ns - VERSION_SETTLE_NS)
                return record;
        /* What one caller may do also depends on the server's settings, which have no ctime. */
        for (size_t position = 0; record_next_fact(old, &position, &fact);)
                if (fact.kind == FACT_XATTR_LIST || !(fact.asker.words[0] | fact.asker.words[1]))
                        append_fact(record, &fact);
        return record;
}

/* SQLite does not notice damage inside a value, and a wrong mode or size must not be served. */
static uint64_t checksum(const void *head, size_t body_bytes)
{
        size_t skipped = offsetof(struct record_head, recorded_ns);

        return hash_bytes((const char *)head + skipped,
                          sizeof(struct record_head) - skipped + body_bytes, 0);
}

int record_from_row(const struct name_row *row, struct record **record)
{
        struct record_head head;

        if (row->length < sizeof(head))
                return -EUCLEAN;
        memcpy(&head, row->bytes, sizeof(head));
        if (head.checksum != checksum(row->bytes, row->length - sizeof(head)))
                return -EUCLEAN;

        AUTO_RECORD struct record *loaded = create(head, (const char *)row->bytes + sizeof(head),
                                                   row->length - sizeof(head), 0);
        if (!loaded)
                return -ENOMEM;
        loaded->outdated = row->outdated;

        int result = row->part == NAME_LISTING ? index_listing(loaded) : 0;
        if (result == 0)
                *record = take_pointer(&loaded);
        return result;
}

struct name_row record_seal(struct record *record)
{
        const struct record_head *head = &record->head;
        const char *bytes = (const char *)record + offsetof(struct record, head);
        bool absent = record_is_absence(record);

        record->head.checksum = checksum(bytes, record->body_bytes);
        return (struct name_row){
                .part = record->part,
                .inode = absent ? 0 : head->inode,
                .stamp_ns = absent ? head->recorded_ns : record_ctime_ns(record),
                .linked = !absent && !S_ISDIR(head->mode) && head->links > 1,
                .outdated = record->outdated,
                .bytes = bytes,
                .length = sizeof(*head) + record->body_bytes,
        };
}
