#include "usage_requests.h"

#include "base/cleanup.h"
#include "base/json_name.h"
#include "cache/usage.h"
#include "stats.h"

static json_t *describe(const struct usage_row *row)
{
        AUTO_JSON json_t *object = json_pack("{sososI}", "name", json_name(row->name), "hit_ratio",
                                             stats_hit_ratio(row->counters), "preloaded_bytes",
                                             (json_int_t)row->preloaded_bytes);

        for (const struct stats_figure *figure = stats_figures; figure->name; figure++) {
                size_t counter = (figure->offset - offsetof(struct stats_snapshot, counters)) /
                                 sizeof(uint64_t);

                if (counter < USAGE_COUNTERS &&
                    json_object_set_new(object, figure->name,
                                        json_integer((json_int_t)row->counters[counter])) < 0)
                        return NULL;
        }
        return take_pointer(&object);
}

static int send_rows(struct client *client, enum usage_kind kind, json_t **result,
                     struct failure *failure)
{
        AUTO_FREE struct usage_row *rows = NULL;
        int count = usage_list(client->cache, kind, &client->caller, &rows);

        if (count < 0)
                return failure_set(failure, count, "the daemon is out of memory; try again");
        for (int i = 0; i < count && !client->cancelled; i++)
                client_send(client, "row", describe(&rows[i]));
        *result = json_pack("{si}", "count", count);
        return 0;
}

int usage_requests_by_dataset(struct client *client, json_t **result, struct failure *failure)
{
        return send_rows(client, USAGE_DATASET, result, failure);
}

int usage_requests_by_uid(struct client *client, json_t **result, struct failure *failure)
{
        return send_rows(client, USAGE_UID, result, failure);
}

int usage_requests_by_job(struct client *client, json_t **result, struct failure *failure)
{
        return send_rows(client, USAGE_JOB, result, failure);
}
