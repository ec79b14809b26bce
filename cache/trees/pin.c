/* A pin is measured as its owner before it is made. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/units.h"
#include "cache/store.h"
#include "walk.h"

#define MEASURE_THREADS 32

/* What the user's pins take of one rule's quota. */
struct claim {
        uint32_t rule_id;
        uint64_t quota_bytes;
        uint64_t bytes;
};

struct measure {
        struct cache *cache;
        const struct tree_request *request;
        const char *counted; /* Files within it are passed over. May be NULL. */
        _Atomic uint64_t footprint_bytes;

        pthread_mutex_t lock; /* for the claims */
        struct claim claims[RULES_MAX_COUNT];
        unsigned claim_count;
};

static void add_claim(struct measure *measure, const struct treatment *treatment, uint64_t bytes)
{
        uint64_t quota_bytes =
                MIN(treatment->quota_bytes ? treatment->quota_bytes : UINT64_MAX,
                    treatment->user_quota_bytes ? treatment->user_quota_bytes : UINT64_MAX);
        unsigned index = 0;

        if (quota_bytes == UINT64_MAX)
                return;

        AUTO_LOCK(&measure->lock);
        while (index < measure->claim_count && measure->claims[index].rule_id != treatment->rule_id)
                index++;
        if (index == measure->claim_count) {
                if (measure->counted || index == RULES_MAX_COUNT)
                        return; /* The new pin takes nothing of that quota. */
                measure->claims[measure->claim_count++] =
                        (struct claim){.rule_id = treatment->rule_id, .quota_bytes = quota_bytes};
        }
        measure->claims[index].bytes += bytes;
}

static int measure_file(struct visit *visit)
{
        struct measure *measure = visit->context;
        const struct stat *status = &visit->attributes.status;

        if (measure->counted &&
            (path_is_within(visit->path, measure->counted) ||
             !(governor_pin_holders(visit->cache->governor, visit->path, visit->caller->uid) &
               PINNED_BY_USER)))
                return 0;

        int result = visit_check_readable(visit);
        if (result < 0)
                return result;

        struct treatment treatment = visit_treatment(visit);
        add_claim(measure, &treatment, (uint64_t)status->st_size);
        measure->footprint_bytes +=
                store_footprint(visit->cache->store, 0, (uint64_t)status->st_size);
        visit_count_file(visit);
        visit_count_cached(visit);
        return 0;
}

static int measure_tree(struct measure *measure, const struct tree_request *request,
                        struct tree_figures *figures)
{
        const struct walk_plan plan = {
                .max_threads = MEASURE_THREADS, .visit_file = measure_file, .context = measure};

        return walk_tree(measure->cache, request, &plan, figures);
}

/* Whether another of the same owner's pins holds all that this one does. */
static int find_wider(void *context, const struct ledger_pin *other)
{
        const struct ledger_pin *pin = context;

        return other->owner_uid == pin->owner_uid && path_is_within(pin->path, other->path) &&
               (strcmp(pin->path, other->path) != 0 || other->id < pin->id);
}

static int measure_other_pin(void *context, const struct ledger_pin *pin)
{
        struct measure *measure = context;
        const struct tree_request quiet = {.path = pin->path,
                                           .caller = measure->request->caller,
                                           .cancelled = measure->request->cancelled};
        struct tree_figures unwanted = {0};

        if (pin->owner_uid != quiet.caller->uid || path_is_within(pin->path, measure->counted) ||
            governor_visit_pins(measure->cache->governor, find_wider, (void *)pin))
                return 0;
        /* A tree that has gone takes nothing. */
        return measure_tree(measure, &quiet, &unwanted) == -ECANCELED ? -ECANCELED : 0;
}

static int check_quotas(struct measure *measure, struct failure *failure)
{
        if (measure->claim_count == 0)
                return 0;
        measure->counted = measure->request->path;

        int result = governor_visit_pins(measure->cache->governor, measure_other_pin, measure);
        for (unsigned i = 0; result == 0 && i < measure->claim_count; i++) {
                const struct claim *claim = &measure->claims[i];

                if (claim->bytes > claim->quota_bytes)
                        result = failure_set(failure, -ENOSPC,
                                             "does not fit: with it your pins need %s and the "
                                             "quota of rule %u is %s; pin less, or unpin something",
                                             units_size(claim->bytes).text, claim->rule_id,
                                             units_size(claim->quota_bytes).text);
        }
        return result;
}

int pin_refuse_unreadable(struct failure *failure)
{
        return failure_set(
                failure, -EACCES,
                "not pinned, since you cannot read all of it; pin the parts that you can");
}

int trees_pin(struct cache *cache, const struct tree_request *request, struct tree_figures *figures)
{
        struct measure measure = {
                .cache = cache, .request = request, .lock = PTHREAD_MUTEX_INITIALIZER};
        uint64_t failures = figures->failures;
        int result = measure_tree(&measure, request, figures);
        struct ledger_pin pin = {.path = request->path,
                                 .owner_uid = request->caller->uid,
                                 .job = request->job,
                                 .reserved_bytes = measure.footprint_bytes};

        /* The pin would cover what was not measured, too. */
        if (result == 0 && figures->failures > failures)
                result = pin_refuse_unreadable(request->failure);
        if (result == 0)
                result = check_quotas(&measure, request->failure);
        pthread_mutex_destroy(&measure.lock);
        if (result < 0)
                return result;
        pin.created_ns = clock_wall_ns();
        pin.lease_end_ns = request->lease_ns ? pin.created_ns + request->lease_ns : 0;
        result = governor_pin(cache->governor, &pin, request->failure);
        if (result == 0)
                figures->pinned_bytes = figures->cached_bytes;
        return result;
}
