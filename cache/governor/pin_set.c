#include "pin_set.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"

struct pin_set *pin_set_create(void)
{
        struct pin_set *set = calloc(1, sizeof(*set));

        if (set)
                set->references = 1;
        return set;
}

bool pin_selects_alike(const struct pin *pin, const struct pin *other)
{
        return pin->row.shard_index == other->row.shard_index &&
               pin->row.shard_count == other->row.shard_count &&
               (pin->list && other->list ? pin->list->digest == other->list->digest
                                         : pin->list == other->list);
}

int pin_set_add(struct pin_set *set, const struct ledger_pin *row)
{
        struct pin pin = {.row = *row,
                          .list = row->files ? pin_list_create(row->files, row->files_bytes)
                                             : NULL};
        int result = row->files && !pin.list ? -ENOMEM : pin_set_add_pin(set, &pin);

        pin_list_release(pin.list);
        return result;
}

int pin_set_add_pin(struct pin_set *set, const struct pin *model)
{
        const struct ledger_pin *row = &model->row;
        struct pin **pins = reallocarray(set->pins, set->count + 1, sizeof(struct pin *));

        if (!pins)
                return -ENOMEM;
        set->pins = pins;

        size_t path_bytes = strlen(row->path) + 1, job_bytes = row->job ? strlen(row->job) + 1 : 0;
        struct pin *pin = malloc(sizeof(*pin) + path_bytes + job_bytes);
        if (!pin)
                return -ENOMEM;

        char *text = (char *)(pin + 1);
        pin->row = *row;
        pin->row.path = memcpy(text, row->path, path_bytes);
        if (row->job)
                pin->row.job = memcpy(text + path_bytes, row->job, job_bytes);
        pin->row.files = NULL;
        pin->list = model->list;
        if (pin->list)
                pin->list->references++;
        table_insert(&set->by_path, &pin->entry,
                     hash_bytes(pin_scope(pin), strlen(pin_scope(pin)), 0));
        set->pins[set->count++] = pin;
        return 0;
}

struct pin_set *pin_set_hold(struct pin_set *set)
{
        if (set)
                set->references++;
        return set;
}

void pin_set_release(struct pin_set *set)
{
        if (!set || --set->references > 0)
                return;
        table_clear(&set->by_path);
        for (size_t i = 0; i < set->count; i++) {
                pin_list_release(set->pins[i]->list);
                free(set->pins[i]);
        }
        free(set->pins);
        free(set);
}

/* Steps through the pins at a path and above it. Set the first two, and zero the rest. */
struct cover {
        const struct pin_set *set;
        const char *path;
        size_t length; /* of the part of the path that is being looked up */
        struct table_entry *entry;
};

static const struct pin *next_cover(struct cover *cover)
{
        for (;;) {
                if (cover->entry) {
                        cover->entry = table_find_next(cover->entry);
                } else if (cover->path[cover->length]) {
                        const char *end = cover->length
                                                  ? strchrnul(cover->path + cover->length + 1, '/')
                                                  : cover->path + 1;

                        cover->length = (size_t)(end - cover->path);
                        cover->entry = table_find(&cover->set->by_path,
                                                  hash_bytes(cover->path, cover->length, 0));
                } else {
                        return NULL;
                }

                const struct pin *pin = (const struct pin *)cover->entry;
                if (pin && path_is_within(cover->path, pin_scope(pin)))
                        return pin;
        }
}

unsigned pin_set_holders(const struct pin_set *set, const char *path, uid_t uid)
{
        struct cover cover = {.set = set, .path = path};
        unsigned holders = 0;

        if (!set || set->count == 0)
                return 0;
        for (const struct pin *pin; (pin = next_cover(&cover));)
                if (path_is_in_shard(path, pin->row.shard_index, pin->row.shard_count) &&
                    (!pin->list || pin_list_has(pin->list, path)))
                        holders |= pin->row.owner_uid == uid ? PINNED_BY_USER : PINNED_BY_OTHERS;
        return holders;
}

size_t pin_set_named_length(const struct pin_set *set, const char *path)
{
        struct cover cover = {.set = set, .path = path};
        size_t length = 0;

        while (set && next_cover(&cover))
                if (path[cover.length] == '/')
                        length = cover.length;
        return length;
}

/* Of several pins of the same files, the one that was measured last counts. */
static bool is_counted_elsewhere(const struct pin_set *set, const struct pin *pin)
{
        struct cover cover = {.set = set, .path = pin_scope(pin)};
        const struct ledger_pin *row = &pin->row;

        for (const struct pin *other; (other = next_cover(&cover));) {
                if (!pin_selects_alike(pin, other)) {
                        if (ledger_pin_is_whole(&other->row))
                                return true;
                } else if (strcmp(pin_scope(other), pin_scope(pin)) != 0 ||
                           other->row.created_ns > row->created_ns ||
                           (other->row.created_ns == row->created_ns && other->row.id > row->id)) {
                        return true;
                }
        }
        return false;
}

uint64_t pin_set_reserved_bytes(const struct pin_set *set)
{
        uint64_t bytes = 0;

        for (size_t i = 0; set && i < set->count; i++)
                if (!is_counted_elsewhere(set, set->pins[i]))
                        bytes += set->pins[i]->row.reserved_bytes;
        return bytes;
}
