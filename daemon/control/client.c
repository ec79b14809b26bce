#include "client.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/json_name.h"
#include "base/protocol.h"

int client_identify(int fd, struct caller *caller)
{
        AUTO_FREE gid_t *groups = NULL;
        struct ucred peer;
        socklen_t size = sizeof(peer);

        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
                return -errno;
        size = 0;
        if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0) {
                if (errno != ERANGE)
                        return -errno;
                groups = malloc(size);
                if (!groups || getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
                        return -ENOMEM;
        }
        *caller = (struct caller){
                .uid = peer.uid,
                .gid = peer.gid,
                .tid = peer.pid,
                .groups_known = true,
                .group_count = size / sizeof(gid_t),
                .groups = take_pointer(&groups),
        };
        return 0;
}

/* Takes body. */
static bool send_message(int fd, const char *key, json_t *body, bool may_wait)
{
        AUTO_JSON json_t *message = json_pack("{so}", key, body);
        size_t length = 0;
        AUTO_FREE char *line = protocol_line(message, &length);

        for (size_t sent = 0; sent < length;) {
                ssize_t count = send(fd, line + sent, length - sent,
                                     MSG_NOSIGNAL | (may_wait ? 0 : MSG_DONTWAIT));

                if (count < 0 && errno != EINTR)
                        return false;
                sent += (size_t)MAX(count, 0);
        }
        return length > 0;
}

static json_t *error_body(int error, const struct failure *failure)
{
        return json_pack("{siso}", "errno", -error, "message", json_name(failure->text));
}

void client_refuse(int fd, int error, const struct failure *failure)
{
        send_message(fd, "error", error_body(error, failure), false);
}

void client_cancel(struct client *client)
{
        atomic_store(&client->cancelled, true);
        shutdown(client->fd, SHUT_RDWR);
}

void client_send(struct client *client, const char *key, json_t *body)
{
        AUTO_LOCK(&client->send_lock);

        if (!send_message(client->fd, key, body, true))
                client_cancel(client);
}

void client_detach(struct client *client, json_t *result)
{
        AUTO_LOCK(&client->send_lock);

        client->detached = true;
        if (!send_message(client->fd, "result", result, true))
                client->cancelled = true;
        shutdown(client->fd, SHUT_RDWR);
}

json_t *client_figures(const struct client *client)
{
        const struct tree_figures *figures = &client->figures;

        return json_pack(
                "{sIsIsIsIsIsIsIsIsIsI}", "files", (json_int_t)figures->files, "bytes",
                (json_int_t)figures->bytes, "cached_files", (json_int_t)figures->cached_files,
                "cached_bytes", (json_int_t)figures->cached_bytes, "pinned_bytes",
                (json_int_t)figures->pinned_bytes, "evicted_bytes",
                (json_int_t)figures->evicted_bytes, "fetched_bytes",
                (json_int_t)figures->fetched_bytes, "changed_files",
                (json_int_t)figures->changed_files, "damaged_files",
                (json_int_t)figures->damaged_files, "failures", (json_int_t)figures->failures);
}

void client_check(struct client *client)
{
        struct pollfd state = {.fd = client->fd, .events = POLLOUT};

        if (pthread_mutex_trylock(&client->send_lock) != 0)
                return; /* The sender notices by itself that the client has left. */
        if (!client->detached && poll(&state, 1, 0) > 0) {
                /* A socket that polls as writable takes a line this short whole. */
                if (state.revents == POLLOUT)
                        send_message(client->fd, "progress", client_figures(client), false);
                else
                        client_cancel(client);
        }
        pthread_mutex_unlock(&client->send_lock);
}

void client_answer(struct client *client)
{
        const struct request_type *type = client->request.type;
        struct failure failure = {{0}};
        json_t *result = NULL;
        int error = type->run(client, &result, &failure);
        AUTO_LOCK(&client->send_lock);

        if (error == 0 && !result)
                error = failure_set(&failure, -ENOMEM, "the daemon is out of memory; try again");
        if (error < 0)
                send_message(client->fd, "error", error_body(error, &failure), type->blocks);
        else
                send_message(client->fd, "result", result, type->blocks);
        shutdown(client->fd, SHUT_RDWR);
}
