/* Brings what is cached into line with the rules and pins (G2). */
#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "internal.h"

#define MARKER_NAME LEDGER_NAME ".pending"
/* A copy does not record these. */
#define UNRECORDED_KEYS (RULE_KEY_GID | RULE_KEY_PROJID)

bool reclassify_is_marked(const struct governor *governor)
{
        for (unsigned disk = 0; disk < governor->cache->settings->cache_count; disk++)
                if (faccessat(governor->disk_fds[disk], MARKER_NAME, F_OK, 0) == 0)
                        return true;
        return false;
}

/* A disk that takes no marker is no reason to refuse the change: each open corrects its own file.
 */
void reclassify_mark(struct governor *governor)
{
        for (unsigned disk = 0; disk < governor->cache->settings->cache_count; disk++) {
                AUTO_CLOSE int fd = openat(governor->disk_fds[disk], MARKER_NAME,
                                           O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

                if (fd >= 0)
                        (void)fsync(governor->disk_fds[disk]);
        }
}

/* A rule that cannot be asked here is taken to match only what it matched before. */
static struct treatment decide_again(const struct rule_set *rules, const struct copy_review *review)
{
        const struct rule_subject subject = {.path = review->path,
                                             .uid = review->user,
                                             .size_bytes = review->version.size_bytes,
                                             .mtime_ns = review->version.mtime_ns,
                                             .now_ns = clock_wall_ns()};
        struct treatment treatment = {0};

        for (unsigned position = 0; position < rule_set_count(rules); position++) {
                const struct rule *rule = rule_set_rule(rules, position);
                uint32_t id = rule_set_id(rules, position);

                if (rule_keys(rule) & UNRECORDED_KEYS ? id == review->treatment.rule_id
                                                      : rule_matches(rule, &subject)) {
                        rule_set_treatment(rules, id, &treatment);
                        break;
                }
        }
        return treatment;
}

static int review_copy(void *context, struct copy_review *review)
{
        struct governor *governor = context;
        bool was_pinned = review->treatment.pinned;

        governor->unflushed = true;
        review->treatment = decide_again(governor->rules, review);
        governor_apply_pins(governor, review->path, &review->treatment);
        review->release = was_pinned && !review->treatment.pinned;
        return governor->closing ? -ECANCELED : 0;
}

void reclassify_tree(struct governor *governor, const char *tree)
{
        int result = copies_reclassify(governor->cache->copies, tree, review_copy, governor, NULL);

        if (result < 0 && result != -ECANCELED && !governor->unfinished)
                log_warning("cannot apply the rules and pins to what is cached of %s: %s; trying "
                            "again later",
                            tree, error_text(result));
        governor->failed |= result < 0;
}

bool governor_has_policy(const struct governor *governor)
{
        return governor->has_rules || governor->has_pins;
}

void governor_review_tree(struct governor *governor, const char *tree)
{
        AUTO_LOCK(&governor->change_lock);

        reclassify_tree(governor, tree);
        if (governor->failed)
                reclassify_mark(governor);
        governor->unfinished |= governor->failed;
        governor->failed = false;
}

void reclassify_finish(struct governor *governor)
{
        if (governor->unfinished)
                reclassify_tree(governor, "/");
        governor->unfinished = governor->failed;
        governor->failed = false;
        if (governor->unfinished)
                return;
        if (governor->unflushed)
                cache_flush(governor->cache);
        governor->unflushed = false;
        for (unsigned disk = 0; disk < governor->cache->settings->cache_count; disk++)
                (void)unlinkat(governor->disk_fds[disk], MARKER_NAME, 0);
}
