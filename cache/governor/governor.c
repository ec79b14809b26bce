#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/pool.h"
#include "cache/store_call.h"
#include "internal.h"

/* Leases go by the wall clock, which may be set while the timer sleeps. */
#define LONGEST_SLEEP_NS (10 * SECOND_NS)

struct rule_set *governor_publish_rules(struct governor *governor, struct rule_set *rules)
{
        AUTO_LOCK(&governor->live_lock);
        struct rule_set *before = governor->rules;

        governor->rules = rules;
        governor->has_rules = rule_set_count(rules) > 0;
        governor->has_revalidate = rule_set_has_revalidate(rules);
        governor->generation++;
        return before;
}

static int load(struct governor *governor, struct failure *failure)
{
        struct rule_set *rules = NULL;
        int result = ledger_open(governor->cache->settings, governor->disk_fds, &governor->ledger,
                                 failure);

        if (result < 0)
                return result;
        result = ledger_load_rules(governor->ledger, &rules);
        if (result == 0) {
                governor_publish_rules(governor, rules);
                result = pins_load(governor);
        }
        if (result < 0)
                return failure_set(failure, result,
                                   "cannot load the rules and pins: %s; check the cache's disks "
                                   "and the limit on memory",
                                   error_text(result));
        governor->unfinished = reclassify_is_marked(governor);
        return 0;
}

/* The store's descriptor follows a folder that was removed and made anew. A stalled disk is left
 * out: the ledger has no deadlines, and every caller of the mount waits for this start. */
static void choose_disks(struct governor *governor)
{
        const struct cache *cache = governor->cache;

        for (unsigned i = 0; i < cache->settings->cache_count; i++) {
                bool stalled = store_is_stalled(cache->store, i);

                governor->disk_fds[i] = stalled ? -1 : store_folder_fd(cache->store, i);
                if (stalled)
                        log_error("the rules and pins in %s are not read until that disk answers",
                                  cache->settings->caches[i]);
        }
}

bool governor_misses_disk(const struct governor *governor)
{
        const struct cache *cache = governor->cache;

        for (unsigned i = 0; i < cache->settings->cache_count; i++)
                if (governor->disk_fds[i] < 0 && store_folder_fd(cache->store, i) >= 0 &&
                    store_disk_state(cache->store, i) != DISK_FAILED)
                        return true;
        return false;
}

int governor_open(struct cache *cache, struct governor **opened, struct failure *failure)
{
        struct governor *governor = calloc(1, sizeof(*governor));

        if (!governor)
                return failure_set(failure, -ENOMEM, "out of memory; raise the daemon's limit");
        governor->cache = cache;
        choose_disks(governor);
        pthread_mutex_init(&governor->change_lock, NULL);
        pthread_mutex_init(&governor->live_lock, NULL);
        pthread_mutex_init(&governor->timer_lock, NULL);
        clock_condition_init(&governor->timer_woken);

        int result = load(governor, failure);
        if (result < 0) {
                governor_close(governor);
                return result;
        }
        metadata_set_trust(cache->metadata, governor_trust, governor);
        *opened = governor;
        return 0;
}

/* Returns how long to sleep. */
static int64_t do_chores(struct governor *governor)
{
        AUTO_LOCK(&governor->change_lock);
        int64_t next_ns = pins_end_leases(governor);

        if (atomic_exchange(&governor->review_wanted, false)) {
                reclassify_mark(governor);
                governor->unfinished = true;
        }
        if (governor->unfinished)
                reclassify_finish(governor);
        return MIN(next_ns - clock_wall_ns(), LONGEST_SLEEP_NS);
}

static void *run_timer(void *argument)
{
        struct governor *governor = argument;

        while (!governor->closing) {
                ledger_mend(governor->ledger);

                int64_t sleep_ns = do_chores(governor);
                int64_t end_ns = clock_monotonic_ns() + sleep_ns;
                AUTO_LOCK(&governor->timer_lock);

                if (!governor->pins_changed && !governor->review_wanted && !governor->closing)
                        clock_condition_wait(&governor->timer_woken, &governor->timer_lock, end_ns);
                governor->pins_changed = false;
        }
        return NULL;
}

void governor_review_later(struct governor *governor)
{
        AUTO_LOCK(&governor->timer_lock);

        governor->review_wanted = true;
        pthread_cond_signal(&governor->timer_woken);
}

int governor_start(struct governor *governor, void (*distrust)(void *context), void *context)
{
        governor->distrust = distrust;
        governor->distrust_context = context;

        int result = thread_start(&governor->timer, "governor", run_timer, governor);
        governor->has_timer = result == 0;
        return result;
}

void governor_close(struct governor *governor)
{
        if (!governor)
                return;
        pthread_mutex_lock(&governor->timer_lock);
        governor->closing = true;
        pthread_cond_signal(&governor->timer_woken);
        pthread_mutex_unlock(&governor->timer_lock);
        if (governor->has_timer)
                pthread_join(governor->timer, NULL);

        metadata_set_trust(governor->cache->metadata, NULL, NULL);
        ledger_close(governor->ledger);
        rule_set_release(governor->rules);
        pin_set_release(governor->pins);
        pthread_cond_destroy(&governor->timer_woken);
        pthread_mutex_destroy(&governor->timer_lock);
        pthread_mutex_destroy(&governor->live_lock);
        pthread_mutex_destroy(&governor->change_lock);
        free(governor);
}

static bool sets_freshness_from(const struct rule_set *rules, unsigned position)
{
        for (; position < rule_set_count(rules); position++) {
                const struct rule *rule = rule_set_rule(rules, position);

                if (strstr(rule_line(rule) + rule_expression_bytes(rule), " --revalidate "))
                        return true;
        }
        return false;
}

/* The rules that both sets begin with decide as they did. */
static bool may_change_freshness(const struct rule_set *before, const struct rule_set *after)
{
        unsigned same = 0;

        while (same < MIN(rule_set_count(before), rule_set_count(after)) &&
               strcmp(rule_line(rule_set_rule(before, same)),
                      rule_line(rule_set_rule(after, same))) == 0)
                same++;
        return sets_freshness_from(before, same) || sets_freshness_from(after, same);
}

/* Under change_lock. Takes the set. */
static int adopt_rules(struct governor *governor, struct rule_set *rules, struct failure *failure)
{
        reclassify_mark(governor);

        int result = ledger_save_rules(governor->ledger, rules, failure);
        if (result == 0) {
                rules = governor_publish_rules(governor, rules);
                reclassify_tree(governor, "/");
        }
        reclassify_finish(governor);
        rule_set_release(rules);
        return result;
}

int governor_change_rules(struct governor *governor,
                          int (*edit)(void *context, const struct rule_set *current,
                                      struct rule_set **changed, struct failure *failure),
                          void *context, struct failure *failure)
{
        struct rule_set *rules = NULL;
        bool distrusts = false;

        pthread_mutex_lock(&governor->change_lock);
        int result = edit(context, governor->rules, &rules, failure);
        if (result == 0) {
                distrusts = may_change_freshness(governor->rules, rules);
                result = adopt_rules(governor, rules, failure);
        }
        pthread_mutex_unlock(&governor->change_lock);

        /* It waits for the kernel's locks on folders, whose holder may be a rename that waits for
         * change_lock. */
        if (result == 0 && distrusts && governor->distrust)
                governor->distrust(governor->distrust_context);
        return result;
}

unsigned governor_damaged_count(const struct governor *governor)
{
        return ledger_damaged_count(governor->ledger);
}

bool governor_is_master(uid_t uid)
{
        return uid == 0 || uid == getuid();
}
