/* A preload's pins: one for each named tree, and one list of the files that those do not cover. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "plan.h"

/* Adds the file to each named tree that holds it. Returns whether there is one. */
static bool charge_trees(struct plan *plan, const struct planned_file *file)
{
        char path[PATH_BYTES];
        bool covered = false;

        snprintf(path, sizeof(path), "%s", file->path);
        for (;; path_parent(path, path)) {
                struct planned_place *place = plan_find_place(plan, path);

                if (place && place->is_named) {
                        place->pin_bytes += plan_footprint(plan, file);
                        covered = true;
                }
                if (!path[1])
                        return covered;
        }
}

static int add_pin(struct plan *plan, struct ledger_pin pin)
{
        const struct tree_request *request = plan->request;

        pin.owner_uid = request->caller->uid;
        pin.job = request->job;
        pin.created_ns = clock_wall_ns();
        pin.lease_end_ns = request->lease_ns ? pin.created_ns + request->lease_ns : 0;
        return governor_pin(plan->cache->governor, &pin, request->failure);
}

static bool has_quota(const struct reservation *reservation)
{
        for (unsigned i = 0; i < reservation->demand_count; i++)
                if (reservation->demands[i].quota_room_bytes != UINT64_MAX)
                        return true;
        return false;
}

static int pin_tree(struct plan *plan, const struct planned_place *place)
{
        struct tree_request request = *plan->request;
        struct tree_figures unwanted = {0};

        request.path = place->path;
        /* That also measures the user's other pins, which count before they are fetched. */
        if (request.preload.shard_count == 0 && has_quota(&plan->reservation))
                return trees_pin(plan->cache, &request, &unwanted);
        return add_pin(plan, (struct ledger_pin){.path = place->path,
                                                 .reserved_bytes = place->pin_bytes,
                                                 .shard_index = request.preload.shard_index,
                                                 .shard_count = request.preload.shard_count});
}

int plan_pin(struct plan *plan, bool complete)
{
        struct ledger_pin list = {.path = plan->request->path};
        AUTO_FREE char *files = NULL;
        FILE *stream = open_memstream(&files, &list.files_bytes);
        bool lost = false;
        int result = 0;

        if (!stream)
                return -ENOMEM;
        for (size_t i = 0; i < plan->file_count; i++) {
                const struct planned_file *file = plan->files[i];

                if (file->is_left_out || (complete && charge_trees(plan, file)))
                        continue;
                list.reserved_bytes += plan_footprint(plan, file);
                lost |= fwrite(file->path, strlen(file->path) + 1, 1, stream) != 1;
        }
        if (fclose(stream) != 0 || lost || !files)
                return -ENOMEM;
        for (struct table_entry *entry = NULL;
             complete && result == 0 && (entry = table_step(&plan->places, entry));)
                if (((struct planned_place *)entry)->is_named)
                        result = pin_tree(plan, (struct planned_place *)entry);
        list.files = files;
        return result == 0 && list.files_bytes > 0 ? add_pin(plan, list) : result;
}
