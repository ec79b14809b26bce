/* A preload's first stage. Each folder is entered once, so loops of symlinks end. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/path_walk.h"
#include "cache/store.h"
#include "cache/usage.h"
#include "plan.h"

#define SURVEY_THREADS 96

uint64_t plan_footprint(const struct plan *plan, const struct planned_file *file)
{
        return file->is_alias ? 0
                              : store_footprint(plan->cache->store, 0, file->version.size_bytes);
}

struct planned_place *plan_find_place(const struct plan *plan, const char *path)
{
        struct table_entry *entry = table_find(&plan->places, hash_bytes(path, strlen(path), 0));

        while (entry && strcmp(((struct planned_place *)entry)->path, path) != 0)
                entry = table_find_next(entry);
        return (struct planned_place *)entry;
}

/* Under the lock. NULL without memory. */
static struct planned_place *add_place(struct plan *plan, const char *path)
{
        struct planned_place *place = plan_find_place(plan, path);
        size_t length = strlen(path);

        if (place)
                return place;
        place = calloc(1, sizeof(*place) + length + 1);
        if (place)
                table_insert(&plan->places, &place->entry,
                             hash_bytes(memcpy(place->path, path, length + 1), length, 0));
        return place;
}

static int enter_folder(struct visit *visit)
{
        struct plan *plan = visit->context;
        AUTO_LOCK(&plan->lock);
        struct planned_place *place = add_place(plan, visit->path);

        if (!place)
                return -ENOMEM;
        if (place->is_entered)
                return 0;
        place->is_folder = place->is_entered = true;
        return 1;
}

/* Under the lock. */
static int add_demand(struct plan *plan, struct planned_file *file,
                      const struct treatment *treatment)
{
        struct reservation *reservation = &plan->reservation;
        struct demand *demand = reservation->demands;

        while (file->demand < reservation->demand_count &&
               demand[file->demand].treatment.rule_id != treatment->rule_id)
                file->demand++;
        if (file->demand > RULES_MAX_COUNT)
                return -EBUSY; /* The rules keep changing. */
        demand += file->demand;
        if (file->demand == reservation->demand_count) {
                reservation->demand_count++;
                demand->treatment = *treatment;
        }
        if (file->is_alias)
                return 0;
        demand->treatment.pinned &= treatment->pinned;
        demand->bytes += file->version.size_bytes;
        demand->missing_bytes += file->version.size_bytes - file->counted_bytes;
        demand->pinned_bytes += treatment->pinned ? file->counted_bytes : 0;
        reservation->bytes += plan_footprint(plan, file);
        reservation->identity += hash_number(file->version.inode);
        plan->pinned_bytes += treatment->pinned ? plan_footprint(plan, file) : 0;
        return 0;
}

/* Takes *found unless its name is known already. */
static int add_file(struct plan *plan, struct planned_file **found,
                    const struct treatment *treatment)
{
        struct planned_file *file = *found;
        uint64_t hash = hash_number(file->version.inode);
        AUTO_LOCK(&plan->lock);

        for (struct table_entry *entry = table_find(&plan->by_inode, hash); entry;
             entry = table_find_next(entry)) {
                if (strcmp(((struct planned_file *)entry)->path, file->path) == 0)
                        return 0;
                file->is_alias = true;
        }
        if (plan->file_count == plan->file_room) {
                size_t room = 2 * plan->file_room + 1;
                void *files = reallocarray(plan->files, room, sizeof(struct planned_file *));

                if (!files)
                        return -ENOMEM;
                plan->files = files;
                plan->file_room = room;
        }

        int result = add_demand(plan, file, treatment);
        if (result < 0)
                return result;
        table_insert(&plan->by_inode, &file->entry, hash);
        plan->figures->files++;
        plan->figures->bytes += file->version.size_bytes;
        plan->figures->cached_bytes += file->counted_bytes;
        plan->files[plan->file_count++] = take_pointer(found);
        return 0;
}

static int survey_file(struct visit *visit)
{
        struct plan *plan = visit->context;
        const struct preload_terms *terms = &plan->request->preload;
        size_t path_bytes = strlen(visit->path) + 1;

        if (!path_is_in_shard(visit->path, terms->shard_index, terms->shard_count))
                return 0;

        int result =
                metadata_access(visit->cache->metadata, visit->caller, visit->path, R_OK, NULL);
        if (result < 0)
                return result;

        AUTO_FREE struct planned_file *file = calloc(1, sizeof(*file) + path_bytes);
        if (!file)
                return -ENOMEM;
        memcpy(file->path, visit->path, path_bytes);
        file->version = version_of(&visit->attributes.status);

        struct treatment treatment = visit_treatment(visit);
        AUTO_COPY struct copy *copy = copies_find(visit->cache->copies, &file->version);
        file->counted_bytes = copy_cached_bytes(copy);
        if (treatment.bypass && !terms->pin && file->counted_bytes < file->version.size_bytes)
                return -EMEDIUMTYPE;
        return add_file(plan, &file, &treatment);
}

/* A path on its way through symlinks. The visit's attributes are those of looked_up. */
struct trail {
        struct visit *visit;
        char looked_up[PATH_BYTES];
        int error;
};

static int look_up(struct trail *trail, const char *path)
{
        struct visit *visit = trail->visit;

        if (strcmp(trail->looked_up, path) == 0)
                return 0;

        int result = metadata_stat(visit->cache->metadata, visit->caller, path, METADATA_RECORD,
                                   &visit->attributes);
        snprintf(trail->looked_up, PATH_BYTES, "%s", result == 0 ? path : "");
        return result;
}

static bool is_known_folder(struct plan *plan, const char *path)
{
        AUTO_LOCK(&plan->lock);
        const struct planned_place *place = plan_find_place(plan, path);

        return place && place->is_folder;
}

static int mark_place(struct plan *plan, const char *path, bool is_folder, bool is_named)
{
        AUTO_LOCK(&plan->lock);
        struct planned_place *place = add_place(plan, path);

        if (!place)
                return -ENOMEM;
        place->is_folder |= is_folder;
        place->is_named |= is_named;
        return 0;
}

static bool read_link(void *context, const char *path, char text[PATH_BYTES])
{
        struct trail *trail = context;
        struct visit *visit = trail->visit;

        if (trail->error < 0 || is_known_folder(visit->context, path))
                return false;
        trail->error = look_up(trail, path);
        if (trail->error == 0 && S_ISDIR(visit->attributes.status.st_mode))
                trail->error = mark_place(visit->context, path, true, false);
        if (trail->error < 0 || !S_ISLNK(visit->attributes.status.st_mode))
                return false;
        trail->error = metadata_readlink(visit->cache->metadata, visit->caller, path,
                                         METADATA_RECORD, text, PATH_BYTES);
        return trail->error == 0;
}

/* Walks `name` from the folder in `end`, and visits what it leads to. */
static int follow(struct trail *trail, char end[PATH_BYTES], const char *name, bool is_named)
{
        struct visit *visit = trail->visit;
        const char *origin = visit->path;
        const struct path_links links = {read_link, trail, visit->cache->settings->mountpoint};
        int result = path_walk(end, name, &links);

        if (trail->error < 0)
                return trail->error;
        if (result == 0)
                result = look_up(trail, end);
        if (result == 0 && S_ISLNK(visit->attributes.status.st_mode))
                result = -ESTALE;
        if (result == 0 && is_named)
                result = mark_place(visit->context, end, false, true);
        if (result == 0 && is_named && S_ISDIR(visit->attributes.status.st_mode))
                usage_name_dataset(visit->cache, end);
        if (result < 0)
                return result;
        visit->path = end;
        result = visit_by_type(visit);
        visit->path = origin;
        return result;
}

static int survey_link(struct visit *visit)
{
        struct trail trail = {.visit = visit};
        char end[PATH_BYTES];

        snprintf(trail.looked_up, PATH_BYTES, "%s", visit->path);
        path_parent(end, visit->path);

        int result = follow(&trail, end, path_name(visit->path), false);
        /* Such a link leads to nothing that the cache could hold. */
        return result == -EXDEV || result == -ELOOP || result == -ENOTDIR ? 0 : result;
}

static int survey_name(struct visit *visit, size_t index)
{
        struct plan *plan = visit->context;
        const struct preload_terms *terms = &plan->request->preload;
        struct trail trail = {.visit = visit};
        char end[PATH_BYTES] = "/";

        visit->path = plan->names[index];

        int result = follow(&trail, end, visit->path, !terms->is_list);
        if (result == -ENOENT) /* The walk would take it for a name that has just gone. */
                visit_fail(visit, result);
        return result;
}

int plan_survey(struct plan *plan)
{
        const struct preload_terms *terms = &plan->request->preload;
        const char *name = terms->names ? terms->names : plan->request->path;
        struct walk_plan walk = {.max_threads = SURVEY_THREADS,
                                 .metadata_flags = METADATA_RECORD,
                                 .visit_file = survey_file,
                                 .visit_link = survey_link,
                                 .enter_folder = enter_folder,
                                 .visit_item = survey_name,
                                 .item_count = terms->names ? terms->name_count : 1,
                                 .context = plan};
        AUTO_FREE const char **names = calloc(walk.item_count + 1, sizeof(*names));

        if (!names)
                return -ENOMEM;
        for (size_t i = 0; i < walk.item_count; i++, name += strlen(name) + 1)
                names[i] = name;
        plan->names = names;

        int result = walk_tree(plan->cache, plan->request, &walk, plan->figures);
        plan->names = NULL;
        return result;
}
