#include "pin_requests.h"

#include <errno.h>

#include "base/json_name.h"
#include "cache/governor.h"
#include "tree_requests.h"

struct search {
        struct client *client;
        struct pin_filter filter;
        json_int_t count;
};

static bool may_see(struct client *client, const struct ledger_pin *pin)
{
        struct attributes attributes;

        return pin->owner_uid == client->caller.uid || governor_is_master(client->caller.uid) ||
               metadata_stat(client->cache->metadata, &client->caller, pin->path, 0, &attributes) ==
                       0;
}

static int find_match(void *context, const struct ledger_pin *pin)
{
        struct search *search = context;

        return pin_filter_matches(&search->filter, pin) && may_see(search->client, pin);
}

static int find_cover(void *context, const struct ledger_pin *pin)
{
        struct search *search = context;

        return path_is_within(search->filter.tree, pin->path) && may_see(search->client, pin);
}

/* To find no pin is no failure, so that a job's clean-up can run twice. */
static int explain_nothing_removed(struct search *search, struct failure *failure)
{
        struct governor *governor = search->client->cache->governor;

        search->filter.uid = 0;
        if (governor_visit_pins(governor, find_match, search))
                return failure_set(failure, -EPERM,
                                   "the pin is another user's; ask them, or root, to unpin it");
        if (!search->filter.job && governor_visit_pins(governor, find_cover, search))
                return failure_set(failure, -EINVAL,
                                   "it is pinned as part of a folder above; unpin that, as shown "
                                   "by emberfs pins");
        return 0;
}

int pin_requests_unpin(struct client *client, json_t **result, struct failure *failure)
{
        char path[PATH_BYTES] = "/";
        struct search search = {
                .client = client,
                .filter = {.tree = path,
                           .job = client->request.job[0] ? client->request.job : NULL,
                           .uid = client->caller.uid}};
        struct governor *governor = client->cache->governor;

        /* The name as it was pinned comes first: a symlink may have taken its place since. */
        search.filter.tree = client->request.path;
        int count = governor_unpin(governor, &search.filter, failure);
        if (count == 0 && !search.filter.job && tree_requests_resolve(client, path) == 0) {
                search.filter.tree = path;
                count = governor_unpin(governor, &search.filter, failure);
        }
        if (count == 0)
                count = explain_nothing_removed(&search, failure);
        if (count < 0)
                return count;
        *result = json_pack("{si}", "unpinned", count);
        return 0;
}

static int send_pin(void *context, const struct ledger_pin *pin)
{
        struct search *search = context;

        if (!may_see(search->client, pin))
                return 0;
        search->count++;
        client_send(search->client, "pin",
                    json_pack("{sosIsIsososI}", "path", json_name(pin->path), "uid",
                              (json_int_t)pin->owner_uid, "bytes", (json_int_t)pin->reserved_bytes,
                              "job", pin->job ? json_name(pin->job) : json_null(), "lease_end",
                              pin->lease_end_ns ? json_integer(pin->lease_end_ns / SECOND_NS)
                                                : json_null(),
                              "created", (json_int_t)(pin->created_ns / SECOND_NS)));
        return search->client->cancelled;
}

int pin_requests_list(struct client *client, json_t **result, struct failure *failure)
{
        struct search search = {.client = client};

        governor_visit_pins(client->cache->governor, send_pin, &search);
        *result = json_pack("{sI}", "count", search.count);
        return 0;
}
