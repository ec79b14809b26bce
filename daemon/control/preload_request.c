#include "preload_request.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "preloads.h"
#include "tree_requests.h"

struct run {
        struct client *client;
        struct preload *preload;
};

static void on_failed(void *context, const char *path, int error)
{
        struct run *run = context;
        json_t *body = tree_requests_failure(path, error);

        if (run->client->detached)
                preloads_note_failure(run->client->preloads, run->preload, body);
        else
                client_send(run->client, "failure", body);
}

/* They are asked for, so that the event loop never reads them as part of the request's line. */
static int receive_names(struct client *client, char *names, size_t *count, struct failure *failure)
{
        const struct timeval patience = {.tv_sec = PROTOCOL_REQUEST_SECONDS};
        size_t bytes = (size_t)client->request.preload.names_bytes;

        if (setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0)
                return -errno;
        client_send(client, "ready", json_object());
        for (size_t used = 0; used < bytes;) {
                ssize_t length = recv(client->fd, names + used, bytes - used, 0);

                if (length == 0 || (length < 0 && errno != EINTR))
                        return failure_set(failure, -EBADMSG,
                                           "the names were cut short; send all of \"names_bytes\"");
                used += (size_t)MAX(length, 0);
        }
        for (const char *name = names; name < names + bytes; name += strlen(name) + 1)
                if (names[bytes - 1] || ++*count > PROTOCOL_MAX_NAMES ||
                    strlen(name) >= PATH_BYTES || !path_is_valid(name))
                        return failure_set(failure, -EINVAL,
                                           "the names are not valid; send at most %d paths like "
                                           "\"/a/b\", each ended by a NUL",
                                           PROTOCOL_MAX_NAMES);
        return 0;
}

int preload_request_run(struct client *client, json_t **result, struct failure *failure)
{
        const struct preload_fields *fields = &client->request.preload;
        AUTO_FREE char *names = fields->names_bytes ? malloc((size_t)fields->names_bytes) : NULL;
        struct run run = {.client = client};
        struct tree_request request = tree_requests_describe(client, client->request.path, failure);
        int error = fields->names_bytes && !names ? -ENOMEM : 0;

        if (fields->shard_index >= MAX(fields->shard_count, 1))
                return failure_set(failure, -EINVAL,
                                   "\"shard_index\" must be below \"shard_count\"");
        request.failed = on_failed;
        request.context = &run;
        request.preload = (struct preload_terms){.names = names,
                                                 .is_list = fields->is_list,
                                                 .shard_index = (uint32_t)fields->shard_index,
                                                 .shard_count = (uint32_t)fields->shard_count,
                                                 .rate_bytes = (uint64_t)fields->rate_bytes,
                                                 .partial = fields->partial,
                                                 .pin = fields->pin};
        if (names)
                error = receive_names(client, names, &request.preload.name_count, failure);
        if (error == 0)
                error = preloads_begin(client, request.path, &run.preload, failure);
        if (error < 0)
                return tree_requests_conclude(client, error, result, failure);
        if (fields->detach)
                client_detach(client, json_pack("{sI}", "id", (json_int_t)preload_id(run.preload)));
        error = tree_requests_conclude(
                client, trees_preload(client->cache, &request, &client->figures), result, failure);
        preloads_end(client->preloads, run.preload, error, failure);
        return error;
}
