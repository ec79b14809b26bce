/* What a treatment does to one copy: its group, its admission and its expiry. */
#include "internal.h"

#define TALLY_SETS (1 << 18)
#define TALLY_WAYS 8
#define EXPIRY_ROUND_EXTENTS 256 /* Bounds one hold of the mutex. */
#define EXPIRY_POLL_NS (10 * MILLISECOND_NS)
#define UNPINNED_SHARE 32 /* Left for the catalog's growth, and for whole blocks. */

struct tally {
        uint16_t tag;
        uint16_t opens;
};

bool treat_is_pinned(const struct copy *copy)
{
        return eviction_account(copy->group).treatment.pinned;
}

bool treat_same_terms(const struct treatment *a, const struct treatment *b)
{
        return a->rule_id == b->rule_id && a->pinned == b->pinned && a->priority == b->priority &&
               a->quota_bytes == b->quota_bytes && a->user_quota_bytes == b->user_quota_bytes &&
               a->expire_ns == b->expire_ns;
}

int treat_assign(struct copy *copy, const struct treatment *treatment, uid_t user)
{
        struct eviction_group *group = eviction_group(copies_of(copy)->order, treatment, user);

        if (!group)
                return -ENOMEM;
        order_regroup(copy, group);
        return 0;
}

static uid_t user_of(const struct copy_request *request)
{
        return request->caller ? request->caller->uid : 0;
}

/* Rules may tell users, and a file's links, apart. So an open never unpins, and it changes what
 * another user has cached only by pinning it. */
void treat_on_open(struct copy *copy, const struct copy_request *request)
{
        struct eviction_account account = eviction_account(copy->group);
        const struct treatment *wanted = &request->treatment;
        bool is_empty = !copy->id && !copy->fetched_count && copy->references == 1;
        uid_t user = is_empty ? user_of(request) : account.user;

        if (account.treatment.pinned ||
            (user == account.user && treat_same_terms(&account.treatment, wanted)) ||
            (user != user_of(request) && !wanted->pinned))
                return;
        if (wanted->rule_id != account.treatment.rule_id)
                user = user_of(request);
        if (treat_assign(copy, wanted, user) < 0)
                return;
        name_set(copy, request->path);
        record_update(copy);
}

void treat_bypass(struct copies *copies, const struct copy_request *request)
{
        struct copy *copy = index_find(copies, request->version.inode);

        if (!copy)
                return;
        if (!version_equal(&copy->version, &request->version) ||
            (!treat_is_pinned(copy) && eviction_account(copy->group).user == user_of(request)))
                treat_drop(copy);
}

uint64_t treat_drop(struct copy *copy)
{
        uint64_t bytes = copy_stored_bytes(copy);

        counter_add(copies_of(copy)->counters, COUNTER_EVICTED_BYTES, bytes);
        copy_retire(copy);
        return bytes;
}

/* The file's tally, or else the least opened of its set, begun anew. */
static struct tally *find_tally(struct tally *tallies, uint64_t inode)
{
        uint64_t hash = hash_number(inode);
        struct tally *set = &tallies[hash % TALLY_SETS * TALLY_WAYS];
        struct tally *least = set;
        uint16_t tag = (uint16_t)(hash >> 48);

        for (struct tally *tally = set; tally < set + TALLY_WAYS; tally++) {
                if (tally->tag == tag)
                        return tally;
                if (tally->opens < least->opens)
                        least = tally;
        }
        *least = (struct tally){.tag = tag};
        return least;
}

bool treat_admits(struct copies *copies, const struct copy_request *request)
{
        if (request->treatment.admit_after <= 1)
                return true;
        if (!copies->tallies)
                copies->tallies = calloc(TALLY_SETS, TALLY_WAYS * sizeof(struct tally));
        if (!copies->tallies)
                return false;

        struct tally *tally = find_tally(copies->tallies, request->version.inode);

        if (request->is_open && tally->opens < UINT16_MAX)
                tally->opens++;
        return tally->opens >= MIN(request->treatment.admit_after, UINT16_MAX);
}

/* Returns false if more is due. */
static bool expire_group(struct eviction_group *group, uint64_t now_ms)
{
        struct treatment terms = eviction_account(group).treatment;

        if (!terms.expire_ns || terms.pinned)
                return true;
        for (unsigned i = 0; i < EXPIRY_ROUND_EXTENTS; i++) {
                struct eviction_item *item = eviction_oldest(group);
                uint32_t index;

                if (!item || item->read_ms + (uint64_t)(terms.expire_ns / MILLISECOND_NS) > now_ms)
                        return true;

                struct copy *copy = order_copy_of(item, &index);

                if (!room_evict(copy, index))
                        break;
        }
        return false;
}

int64_t treat_expire(struct copies *copies)
{
        uint64_t now_ms = order_now_ms();
        bool done = true;

        for (struct eviction_group *group = NULL;
             (group = eviction_next_group(copies->order, group));)
                done &= expire_group(group, now_ms);
        return done ? SECOND_NS : EXPIRY_POLL_NS;
}

uint64_t copies_pin_capacity_bytes(struct copies *copies)
{
        uint64_t bytes = 0;

        for (unsigned disk = 0; disk < copies->shelf_count; disk++) {
                struct disk_usage usage;

                store_disk_usage(copies->store, disk, &usage);
                if (usage.state != DISK_FAILED && usage.limit_bytes > usage.overhead_bytes)
                        bytes += usage.limit_bytes - usage.overhead_bytes;
        }
        return bytes - bytes / UNPINNED_SHARE;
}
