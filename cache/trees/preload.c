/* P1: success means that every file was still whole in the cache once the last was copied.
 * P2: nothing is pinned, fetched or evicted until all files are measured and have their room.
 * P3: from then until the end, none of its files is a victim. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "plan.h"

static int explain_shortage(const struct plan *plan)
{
        const struct reservation *reservation = &plan->reservation;
        const struct demand *demand = reservation->over_quota;
        const char *remedy = reservation->partial ? "the files that fit are cached"
                                                  : "preload less, or add --partial";

        if (demand)
                return failure_set(plan->request->failure, -ENOSPC,
                                   "does not fit: it needs %s and the quota of rule %u has %s "
                                   "left; %s",
                                   units_size(demand->bytes).text, demand->treatment.rule_id,
                                   units_size(demand->quota_room_bytes).text, remedy);
        return failure_set(
                plan->request->failure, -ENOSPC,
                "does not fit: it needs %s and the cache has %s %s; %s",
                units_size(reservation->bytes).text, units_size(reservation->room_bytes).text,
                reservation->pinning ? "left for pins"
                                     : "beside pins, higher priorities and other preloads",
                remedy);
}

/* What is cached comes first, and then the order of names, so that a repeat chooses the same. */
static int compare_files(const void *one, const void *other)
{
        const struct planned_file *a = *(struct planned_file *const *)one;
        const struct planned_file *b = *(struct planned_file *const *)other;
        int order = (b->counted_bytes > 0) - (a->counted_bytes > 0);

        return order ? order : strcmp(a->path, b->path);
}

static void leave_out_excess(struct plan *plan)
{
        uint64_t room_bytes = plan->reservation.room_bytes;

        qsort(plan->files, plan->file_count, sizeof(struct planned_file *), compare_files);
        for (size_t i = 0; i < plan->file_count; i++) {
                struct planned_file *file = plan->files[i];
                struct demand *demand = &plan->reservation.demands[file->demand];

                file->is_left_out = file->is_alias || plan_footprint(plan, file) > room_bytes ||
                                    file->version.size_bytes > demand->quota_room_bytes;
                if (file->is_left_out)
                        continue;
                room_bytes -= plan_footprint(plan, file);
                demand->quota_room_bytes -= file->version.size_bytes;
        }
}

/* P1 */
static void recount(struct plan *plan)
{
        for (size_t i = 0; i < plan->file_count; i++) {
                struct planned_file *file = plan->files[i];

                if (!file->is_whole && !file->is_left_out)
                        continue;
                if (plan_recount(plan, file) == file->version.size_bytes)
                        plan->figures->cached_files++;
                else if (file->is_whole)
                        plan->overflowed = true;
        }
}

static int carry_out(struct plan *plan)
{
        const struct tree_request *request = plan->request;
        uint64_t failures = plan->figures->failures;
        int result = plan_survey(plan);

        if (result < 0)
                return result;
        if (request->preload.pin && plan->figures->failures > failures)
                return plan->file_count > 0 ? pin_refuse_unreadable(request->failure) : 0;

        uint64_t pins_bytes = governor_reserved_bytes(plan->cache->governor);
        plan->reservation.other_pins_bytes = pins_bytes - MIN(plan->pinned_bytes, pins_bytes);

        bool fits = reservation_begin(plan->cache->copies, &plan->reservation) == 0;
        int shortage = fits ? 0 : explain_shortage(plan);
        if (!plan->reservation.granted)
                return shortage;
        if (!fits)
                leave_out_excess(plan);
        if (request->preload.pin)
                result = plan_pin(plan, fits);
        if (result == 0)
                result = plan_fetch(plan);
        if (result < 0)
                return result;
        cache_sync(plan->cache);
        recount(plan);
        if (fits && plan->overflowed)
                return failure_set(request->failure, -ENOSPC,
                                   "only %s of %s stayed cached, since files changed or the disk "
                                   "had less room than expected; see emberfs stats, and try again",
                                   units_size(plan->figures->cached_bytes).text,
                                   units_size(plan->figures->bytes).text);
        return shortage;
}

static void clear(struct plan *plan)
{
        for (size_t i = 0; i < plan->file_count; i++) {
                if (plan->files[i]->is_kept)
                        copies_let_go(plan->cache->copies, plan->files[i]->version.inode);
                free(plan->files[i]);
        }
        reservation_end(plan->cache->copies, &plan->reservation);
        for (struct table_entry *next, *at = table_step(&plan->places, NULL); at; at = next) {
                next = table_step(&plan->places, at);
                table_remove(&plan->places, at);
                free(at);
        }
        table_clear(&plan->places);
        table_clear(&plan->by_inode);
        free(plan->files);
        pthread_mutex_destroy(&plan->lock);
}

int trees_preload(struct cache *cache, const struct tree_request *request,
                  struct tree_figures *figures)
{
        AUTO_FREE struct plan *plan = calloc(1, sizeof(*plan));

        if (!plan)
                return -ENOMEM;
        plan->cache = cache;
        plan->request = request;
        plan->figures = figures;
        plan->started_wall_ns = clock_wall_ns();
        plan->reservation.user = request->caller->uid;
        plan->reservation.pinning = request->preload.pin;
        plan->reservation.partial = request->preload.partial;
        pthread_mutex_init(&plan->lock, NULL);

        int result = carry_out(plan);
        clear(plan);
        return result;
}
