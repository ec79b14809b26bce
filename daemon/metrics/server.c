/* Listens, answers GET /metrics, and keeps clients within their limits.
 *
 * M1: everything here runs in the event loop, and nothing here blocks.
 * M2: a connection carries one request, and ends within CLIENT_SECONDS however it trickles.
 * M3: beyond MAX_CLIENTS the oldest gives way, so idle connections cannot shut a scraper out.
 * M4: every descriptor is close-on-exec, so the holder frees the port for the next worker. */
#include "metrics.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/in.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "cache/cache.h"
#include "families.h"

#define MAX_CLIENTS 32
#define MAX_HEADER_BYTES (8 * KIB)
#define CLIENT_SECONDS 10
#define BACKLOG 128

/* libevent 2.1 neither counts its connections nor tells of their end. So each has a seat, whose
 * reference keeps the stream and its descriptor valid until we have seen that end. */
struct seat {
        struct bufferevent *stream; /* NULL if it is free */
        int64_t deadline_ns;
};

struct metrics {
        struct event_base *base;
        struct cache *cache;
        struct filesystem *filesystem;
        struct evhttp *http;
        struct evconnlistener *listener; /* Belongs to http. NULL until the port is ours. */
        struct event *tick;
        struct seat seats[MAX_CLIENTS];
};

static const struct timeval tick_period = {.tv_sec = 1};
static const struct timeval crowd_pause = {.tv_usec = 10000};

static void vacate(struct seat *seat)
{
        if (!seat->stream)
                return;
        /* If the server still has the connection, this makes it let go. */
        shutdown(bufferevent_getfd(seat->stream), SHUT_RDWR);
        bufferevent_decref(take_pointer(&seat->stream));
}

static bool has_ended(struct bufferevent *stream)
{
        bufferevent_event_cb on_event;

        bufferevent_getcb(stream, NULL, NULL, &on_event, NULL);
        return !on_event;
}

/* Returns a free seat, or else the oldest. */
static struct seat *sweep(struct metrics *metrics)
{
        int64_t now_ns = clock_monotonic_ns();
        struct seat *best = metrics->seats;

        for (struct seat *seat = metrics->seats; seat < metrics->seats + MAX_CLIENTS; seat++) {
                if (seat->stream && (has_ended(seat->stream) || now_ns > seat->deadline_ns))
                        vacate(seat);
                if (!seat->stream || (best->stream && seat->deadline_ns < best->deadline_ns))
                        best = seat;
        }
        return best;
}

static struct bufferevent *on_client(struct event_base *base, void *argument)
{
        struct metrics *metrics = argument;
        struct seat *seat = sweep(metrics);

        if (seat->stream) {
                vacate(seat);
                /* Else a flood is accepted faster than the loop can close it. */
                evconnlistener_disable(metrics->listener);
                event_add(metrics->tick, &crowd_pause);
        }
        seat->stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
        if (!seat->stream)
                return NULL;
        seat->deadline_ns = clock_monotonic_ns() + CLIENT_SECONDS * SECOND_NS;
        bufferevent_incref(seat->stream);
        /* The server's own limits do not cover what arrives after the request. */
        bufferevent_setwatermark(seat->stream, EV_READ, 0, 4 * MAX_HEADER_BYTES);
        return seat->stream;
}

static void on_scrape(struct evhttp_request *request, void *argument)
{
        struct metrics *metrics = argument;
        struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
        struct evbuffer *body = evbuffer_new();

        if (!body || families_write(metrics->cache, metrics->filesystem, body) < 0 ||
            evhttp_add_header(headers, "Connection", "close") < 0 ||
            evhttp_add_header(headers, "Content-Type", PAGE_CONTENT_TYPE) < 0) {
                evhttp_send_error(request, HTTP_SERVUNAVAIL, "Out of memory; try again");
        } else {
                bool is_head = evhttp_request_get_command(request) == EVHTTP_REQ_HEAD;

                evhttp_send_reply(request, HTTP_OK, "OK", is_head ? NULL : body);
        }
        if (body)
                evbuffer_free(body);
}

static void on_other_path(struct evhttp_request *request, void *argument)
{
        evhttp_send_error(request, HTTP_NOTFOUND, "Not found; ask for /metrics");
}

/* Without a free descriptor the loop would spin, so rest until the next tick. */
static void on_accept_error(struct evconnlistener *listener, void *argument)
{
        evconnlistener_disable(listener);
}

static int start_listening(struct metrics *metrics)
{
        const struct address *address = &metrics->cache->settings->metrics;
        int family = address->socket.ss_family;
        AUTO_CLOSE int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        struct evconnlistener *listener;

        if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
            (family == AF_INET6 &&
             setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) < 0) ||
            bind(fd, (const struct sockaddr *)&address->socket, address->length) < 0 ||
            listen(fd, BACKLOG) < 0)
                return -errno;
        listener = evconnlistener_new(metrics->base, NULL, NULL,
                                      LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
        if (!listener)
                return -ENOMEM;
        take_fd(&fd);
        if (!evhttp_bind_listener(metrics->http, listener)) {
                evconnlistener_free(listener);
                return -ENOMEM;
        }
        evconnlistener_set_error_cb(listener, on_accept_error);
        metrics->listener = listener;
        return 0;
}

static void on_tick(evutil_socket_t fd, short what, void *argument)
{
        struct metrics *metrics = argument;

        sweep(metrics);
        if (metrics->listener)
                evconnlistener_enable(metrics->listener);
        else if (start_listening(metrics) == 0)
                log_info("serving metrics on %s again", metrics->cache->settings->metrics.text);
        event_add(metrics->tick, &tick_period);
}

static struct metrics *create(struct event_base *base, struct cache *cache,
                              struct filesystem *filesystem)
{
        struct metrics *metrics = calloc(1, sizeof(*metrics));

        if (!metrics)
                return NULL;
        metrics->base = base;
        metrics->cache = cache;
        metrics->filesystem = filesystem;
        metrics->http = evhttp_new(base);
        metrics->tick = event_new(base, -1, EV_PERSIST, on_tick, metrics);
        if (!metrics->http || !metrics->tick || event_add(metrics->tick, &tick_period) < 0 ||
            evhttp_set_cb(metrics->http, "/metrics", on_scrape, metrics) < 0) {
                metrics_stop(metrics);
                return NULL;
        }
        evhttp_set_gencb(metrics->http, on_other_path, NULL);
        evhttp_set_bevcb(metrics->http, on_client, metrics);
        evhttp_set_allowed_methods(metrics->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
        evhttp_set_max_headers_size(metrics->http, MAX_HEADER_BYTES);
        evhttp_set_max_body_size(metrics->http, 0);
        evhttp_set_timeout(metrics->http, CLIENT_SECONDS);
        return metrics;
}

static const char *remedy(int error)
{
        switch (error) {
        case -EADDRINUSE:
                return "give each mount a free port of its own";
        case -EACCES:
                return "choose a port from 1024 on";
        case -EADDRNOTAVAIL:
        case -EAFNOSUPPORT:
        case -EINVAL:
                return "give one of this machine's addresses";
        default:
                return "check the limits on memory and open files";
        }
}

int metrics_start(struct event_base *base, struct cache *cache, struct filesystem *filesystem,
                  bool must_listen, struct metrics **metrics, struct failure *failure)
{
        const struct address *address = &cache->settings->metrics;
        int result;

        if (address->length == 0)
                return 0;
        *metrics = create(base, cache, filesystem);
        result = *metrics ? start_listening(*metrics) : -ENOMEM;
        if (result == 0)
                return 0;
        if (!must_listen) {
                log_warning("cannot serve metrics on %s: %s; trying again %s", address->text,
                            error_text(result), *metrics ? "every second" : "at the next upgrade");
                return 0;
        }
        metrics_stop(take_pointer(metrics));
        return failure_set(failure, result, "--metrics: cannot listen on %s: %s; %s", address->text,
                           error_text(result), remedy(result));
}

void metrics_stop(struct metrics *metrics)
{
        if (!metrics)
                return;
        if (metrics->tick)
                event_free(metrics->tick);
        if (metrics->http)
                evhttp_free(metrics->http);
        for (unsigned seat = 0; seat < MAX_CLIENTS; seat++)
                vacate(&metrics->seats[seat]);
        free(metrics);
}
