/* Accepts clients, reads the one request of each, and keeps them within their limits.
 *
 * V1: everything here runs in the event loop, and nothing here blocks.
 * V2: a connection whose request has a thread lives, and counts against its user, until that
 *     thread has ended, however long ago the client left. */
#include "control.h"

#include <errno.h>
#include <event2/event.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "../contract.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/pool.h"
#include "base/protocol.h"
#include "cache/governor.h"
#include "client.h"
#include "preloads.h"

#define STOP_PATIENCE_NS (2 * SECOND_NS)

struct connection {
        LIST_ENTRY(connection) link;
        struct control *control;
        struct client client;
        struct event *readable; /* NULL once the request has a thread */
        int64_t deadline_ns;
        pthread_t thread;
        atomic_bool finished;
        size_t length;
        char line[PROTOCOL_MAX_REQUEST_BYTES];
};

struct control {
        struct event_base *base;
        struct cache *cache;
        struct filesystem *filesystem;
        struct contract *contract;
        struct event *acceptable;
        struct event *tick;
        struct preloads preloads;
        LIST_HEAD(, connection) connections;
};

struct census {
        unsigned clients;
        unsigned own_clients;
        unsigned own_jobs;
};

static struct census take_census(const struct control *control, uid_t uid)
{
        struct census census = {0};
        const struct connection *connection;

        LIST_FOREACH (connection, &control->connections, link) {
                bool own = connection->client.caller.uid == uid;

                census.clients++;
                census.own_clients += own;
                census.own_jobs += own && !connection->readable;
        }
        return census;
}

static void drop(struct connection *connection)
{
        LIST_REMOVE(connection, link);
        if (connection->readable)
                event_free(connection->readable);
        close(connection->client.fd);
        caller_clear(&connection->client.caller);
        pthread_mutex_destroy(&connection->client.send_lock);
        free(connection);
}

static void *run_job(void *argument)
{
        struct connection *connection = argument;

        client_answer(&connection->client);
        atomic_store(&connection->finished, true);
        return NULL;
}

static int start_job(struct connection *connection, struct failure *failure)
{
        uid_t uid = connection->client.caller.uid;

        if (take_census(connection->control, uid).own_jobs >= PROTOCOL_MAX_JOBS_PER_USER)
                return failure_set(failure, -EAGAIN,
                                   "you have %d requests at work; wait for one to end",
                                   PROTOCOL_MAX_JOBS_PER_USER);
        if (thread_start(&connection->thread, "control", run_job, connection) < 0)
                return failure_set(failure, -EAGAIN, "the daemon cannot start a thread; try again");
        event_free(take_pointer(&connection->readable));
        return 0;
}

static void serve(struct connection *connection)
{
        struct client *client = &connection->client;
        struct request *request = &client->request;
        struct failure failure;
        int error = request_parse(request_types, connection->line, connection->length, request,
                                  &failure);

        if (error == 0 && request->type->audience == REQUEST_FOR_OWNER &&
            !governor_is_master(client->caller.uid))
                error = failure_set(&failure, -EPERM,
                                    "%s is for root and the mount's owner; ask them",
                                    request->type->name);
        if (error == 0 && request->type->blocks) {
                error = start_job(connection, &failure);
                if (error == 0)
                        return;
        }
        if (error == 0)
                client_answer(client);
        else
                client_refuse(client->fd, error, &failure);
        drop(connection);
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
        struct connection *connection = argument;
        char *room = connection->line + connection->length;
        ssize_t count = recv(fd, room, sizeof(connection->line) - connection->length, MSG_DONTWAIT);
        const char *end;

        if (count < 0) {
                if (errno != EAGAIN && errno != EINTR)
                        drop(connection);
                return;
        }
        end = memchr(room, '\n', (size_t)count);
        connection->length += (size_t)(end ? end - room : count);
        if (end || count == 0 || connection->length == sizeof(connection->line))
                serve(connection);
}

static void reap(struct control *control)
{
        for (struct connection *next, *at = LIST_FIRST(&control->connections); at; at = next) {
                next = LIST_NEXT(at, link);
                if (atomic_load(&at->finished)) {
                        pthread_join(at->thread, NULL);
                        drop(at);
                }
        }
}

static void arm_tick(struct control *control)
{
        static const struct timeval period = {.tv_usec = PROTOCOL_PROGRESS_MILLISECONDS * 1000L};

        if (!evtimer_pending(control->tick, NULL))
                evtimer_add(control->tick, &period);
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
        struct control *control = argument;
        struct failure failure;

        reap(control);
        for (struct connection *next, *at = LIST_FIRST(&control->connections); at; at = next) {
                next = LIST_NEXT(at, link);
                if (!at->readable) {
                        client_check(&at->client);
                } else if (clock_monotonic_ns() > at->deadline_ns) {
                        failure_set(&failure, 0, "no request came; send it within %d seconds",
                                    PROTOCOL_REQUEST_SECONDS);
                        client_refuse(at->client.fd, -ETIME, &failure);
                        drop(at);
                }
        }
        if (event_add(control->acceptable, NULL) < 0 || !LIST_EMPTY(&control->connections))
                arm_tick(control);
}

static int check_entry(const struct control *control, uid_t uid, struct failure *failure)
{
        struct census census = take_census(control, uid);

        if (!governor_is_master(uid) && !control->cache->settings->allow_other)
                return failure_set(
                        failure, -EACCES,
                        "the mount is private; its owner can share it with --allow-other");
        if (census.own_clients >= PROTOCOL_MAX_CLIENTS_PER_USER)
                return failure_set(failure, -EAGAIN, "you have %d connections open; close one",
                                   PROTOCOL_MAX_CLIENTS_PER_USER);
        if (!governor_is_master(uid) && census.clients >= PROTOCOL_MAX_CLIENTS)
                return failure_set(failure, -EAGAIN, "the daemon has %d clients; try again",
                                   PROTOCOL_MAX_CLIENTS);
        return 0;
}

/* On 0, takes the descriptor and the caller. */
static int add_connection(struct control *control, int fd, const struct caller *caller)
{
        AUTO_FREE struct connection *connection = calloc(1, sizeof(*connection));

        if (!connection)
                return -ENOMEM;
        connection->readable =
                event_new(control->base, fd, EV_READ | EV_PERSIST, on_readable, connection);
        if (!connection->readable)
                return -ENOMEM;
        if (event_add(connection->readable, NULL) < 0) {
                event_free(connection->readable);
                return -ENOMEM;
        }
        connection->control = control;
        connection->deadline_ns = clock_monotonic_ns() + PROTOCOL_REQUEST_SECONDS * SECOND_NS;
        connection->client.cache = control->cache;
        connection->client.filesystem = control->filesystem;
        connection->client.contract = control->contract;
        connection->client.preloads = &control->preloads;
        connection->client.caller = *caller;
        connection->client.fd = fd;
        pthread_mutex_init(&connection->client.send_lock, NULL);
        LIST_INSERT_HEAD(&control->connections, connection, link);
        connection = NULL;
        return 0;
}

static void on_acceptable(evutil_socket_t listen_fd, short what, void *argument)
{
        struct control *control = argument;
        struct failure failure = {"the daemon is out of memory; try again"};
        struct caller caller = {0};
        int fd, error;

        reap(control);
        arm_tick(control);
        fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0) {
                /* Without a free descriptor the loop would spin, so rest until the next tick. */
                if (errno != EAGAIN && errno != EINTR)
                        event_del(control->acceptable);
                return;
        }
        error = client_identify(fd, &caller);
        if (error == 0)
                error = check_entry(control, caller.uid, &failure);
        if (error == 0)
                error = add_connection(control, fd, &caller);
        if (error < 0) {
                client_refuse(fd, error, &failure);
                caller_clear(&caller);
                close(fd);
        }
}

int control_start(struct event_base *base, struct contract *contract, struct cache *cache,
                  struct filesystem *filesystem, struct control **control, struct failure *failure)
{
        struct control *made = calloc(1, sizeof(*made));

        if (made) {
                *made = (struct control){
                        .preloads.lock = PTHREAD_MUTEX_INITIALIZER,
                        .base = base,
                        .cache = cache,
                        .filesystem = filesystem,
                        .contract = contract,
                        .acceptable = event_new(base, contract->listen_fd, EV_READ | EV_PERSIST,
                                                on_acceptable, made),
                        .tick = evtimer_new(base, on_tick, made),
                };
        }
        if (!made || !made->acceptable || !made->tick || event_add(made->acceptable, NULL) < 0) {
                control_stop(made);
                return failure_set(failure, -ENOMEM,
                                   "cannot serve the control socket; free some memory");
        }
        *control = made;
        return 0;
}

bool control_stop(struct control *control)
{
        struct timespec deadline = clock_timespec(clock_wall_ns() + STOP_PATIENCE_NS);
        struct connection *connection;

        if (!control)
                return true;
        if (control->acceptable)
                event_free(control->acceptable);
        if (control->tick)
                event_free(control->tick);
        LIST_FOREACH (connection, &control->connections, link)
                client_cancel(&connection->client);
        for (struct connection *next, *at = LIST_FIRST(&control->connections); at; at = next) {
                next = LIST_NEXT(at, link);
                if (at->readable || pthread_timedjoin_np(at->thread, NULL, &deadline) == 0)
                        drop(at);
                else
                        pthread_detach(at->thread);
        }
        if (!LIST_EMPTY(&control->connections))
                return false; /* V2 */
        preloads_clear(&control->preloads);
        free(control);
        return true;
}
