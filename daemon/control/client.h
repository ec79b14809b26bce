/* One connection, as the code that answers its request sees it.
 *
 * C1: the event loop never waits for a client. Only the request's own thread does, which is the
 *     back-pressure on its work.
 * C2: lines never mix, and none follows the answer. */
#pragma once

#include "cache/trees.h"
#include "request.h"

struct contract;
struct filesystem;
struct preloads;

struct client {
        struct cache *cache;
        struct filesystem *filesystem;
        struct contract *contract;
        struct preloads *preloads;
        struct caller caller;
        struct request request;
        struct tree_figures figures;
        atomic_bool cancelled;
        atomic_bool detached;
        int fd;
        pthread_mutex_t send_lock;
};

/* Learns from the kernel who has connected, groups included. */
int client_identify(int fd, struct caller *caller);
/* Sends {key: body}, and takes body. From the request's own threads: it waits for the client to
 * read. A message that cannot be sent cancels the work, so no list has a silent gap. */
void client_send(struct client *client, const char *key, json_t *body);
/* From the event loop: cancels the work if the client has left, else tells it the figures. */
void client_check(struct client *client);
void client_cancel(struct client *client);
/* Answers now, and takes result. Unless that fails, the work goes on without the client. */
void client_detach(struct client *client, json_t *result);
/* Runs the request and sends its answer. */
void client_answer(struct client *client);
/* Sends an error without waiting, where nothing was sent before. */
void client_refuse(int fd, int error, const struct failure *failure);

json_t *client_figures(const struct client *client);
