/* L1: an id is the wall clock's millisecond, so no later worker or mount takes a lost preload's id
 *     for one of its own.
 * L2: a preload's client is valid while it is set. */
#include "preloads.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json_name.h"
#include "cache/governor.h"

/* Half of a user's requests, so that they can still wait and cancel. */
#define MAX_DETACHED_PER_USER (PROTOCOL_MAX_JOBS_PER_USER / 2)
#define MAX_ENDED_PER_USER 64
#define MAX_KEPT_FAILURES 20

struct preload {
        LIST_ENTRY(preload) link;
        int64_t id;
        uid_t uid;
        bool is_detached;
        struct client *client; /* NULL once it has ended */
        json_t *row;           /* Its figures join it at the end. */
};

static void forget(struct preload *preload)
{
        LIST_REMOVE(preload, link);
        json_decref(preload->row);
        free(preload);
}

/* Under the lock. Forgets the user's oldest outcomes, and counts what they run detached. */
static unsigned take_stock(struct preloads *preloads, uid_t uid)
{
        unsigned running = 0, ended = 0;

        for (struct preload *next, *at = LIST_FIRST(&preloads->all); at; at = next) {
                next = LIST_NEXT(at, link);
                if (at->uid == uid && at->client)
                        running += at->is_detached;
                else if (at->uid == uid && ++ended > MAX_ENDED_PER_USER)
                        forget(at);
        }
        return running;
}

int preloads_begin(struct client *client, const char *path, struct preload **preload,
                   struct failure *failure)
{
        struct preloads *preloads = client->preloads;
        bool detach = client->request.preload.detach;
        AUTO_LOCK(&preloads->lock);

        if (take_stock(preloads, client->caller.uid) >= MAX_DETACHED_PER_USER && detach)
                return failure_set(failure, -EBUSY,
                                   "you have %d detached preloads at work; wait for one, or cancel "
                                   "it, with emberfs preloads",
                                   MAX_DETACHED_PER_USER);
        preloads->last_id = MAX(preloads->last_id + 1, clock_wall_ns() / MILLISECOND_NS);

        AUTO_FREE struct preload *made = calloc(1, sizeof(*made));
        AUTO_JSON json_t *row = json_pack("{sIsIsosbs[]}", "id", (json_int_t)preloads->last_id,
                                          "uid", (json_int_t)client->caller.uid, "path",
                                          json_name(path), "detached", detach, "failed");
        if (!made || !row)
                return -ENOMEM;
        *made = (struct preload){.id = preloads->last_id,
                                 .uid = client->caller.uid,
                                 .is_detached = detach,
                                 .client = client,
                                 .row = take_pointer(&row)};
        LIST_INSERT_HEAD(&preloads->all, made, link);
        *preload = take_pointer(&made);
        return 0;
}

int64_t preload_id(const struct preload *preload)
{
        return preload->id;
}

void preloads_note_failure(struct preloads *preloads, struct preload *preload, json_t *body)
{
        AUTO_LOCK(&preloads->lock);
        json_t *failed = json_object_get(preload->row, "failed");

        if (json_array_size(failed) < MAX_KEPT_FAILURES)
                json_array_append(failed, body);
        json_decref(body);
}

static bool add_state(json_t *row, const struct client *client, const char *state)
{
        return json_object_update_new(row, client_figures(client)) == 0 &&
               json_object_set_new(row, "state", json_string(state)) == 0;
}

static const char *outcome(const struct client *client, int error)
{
        if (error == -ECANCELED)
                return "cancelled";
        if (client->figures.failures > 0 || (error < 0 && error != -ENOSPC))
                return "failed";
        return error < 0 ? "no-room" : "done";
}

void preloads_end(struct preloads *preloads, struct preload *preload, int error,
                  const struct failure *failure)
{
        AUTO_LOCK(&preloads->lock);
        const struct client *client = take_pointer(&preload->client);

        if (!preload->is_detached || !add_state(preload->row, client, outcome(client, error)) ||
            (error < 0 &&
             json_object_set_new(preload->row, "message", json_name(failure->text)) < 0))
                forget(preload);
}

void preloads_clear(struct preloads *preloads)
{
        for (struct preload *next, *at = LIST_FIRST(&preloads->all); at; at = next) {
                next = LIST_NEXT(at, link);
                forget(at);
        }
        pthread_mutex_destroy(&preloads->lock);
}

/* Oldest first. NULL without memory. */
static json_t *select_rows(struct client *client)
{
        int64_t id = client->request.preload.id;
        AUTO_JSON json_t *rows = json_array();
        AUTO_LOCK(&client->preloads->lock);
        struct preload *preload;

        LIST_FOREACH (preload, &client->preloads->all, link) {
                if ((id && id != preload->id) ||
                    (preload->uid != client->caller.uid && !governor_is_master(client->caller.uid)))
                        continue;
                if (id && client->request.preload.cancel && preload->client)
                        preload->client->cancelled = true;

                AUTO_JSON json_t *row = json_deep_copy(preload->row);
                if (!row || (preload->client && !add_state(row, preload->client, "running")) ||
                    json_array_insert(rows, 0, row) < 0)
                        return NULL;
        }
        return take_pointer(&rows);
}

int preloads_run(struct client *client, json_t **result, struct failure *failure)
{
        AUTO_JSON json_t *rows = select_rows(client);

        if (!rows)
                return 0;
        if (client->request.preload.id) {
                *result = json_incref(json_array_get(rows, 0));
                return *result ? 0
                               : failure_set(failure, -ESRCH,
                                             "you have no preload %" PRId64 " here, or it was lost "
                                             "when the worker restarted; run preload again, which "
                                             "resumes",
                                             client->request.preload.id);
        }
        for (size_t i = 0; i < json_array_size(rows); i++)
                client_send(client, "preload", json_incref(json_array_get(rows, i)));
        *result = json_pack("{sI}", "count", (json_int_t)json_array_size(rows));
        return 0;
}
