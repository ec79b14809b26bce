/* The control socket: the keeper holds the listening end, and each worker serves it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/failure.h"

struct cache;
struct contract;
struct control;
struct event_base;
struct filesystem;

struct control_socket {
        int fd; /* Listening, non-blocking and close-on-exec. */
        struct sockaddr_un address;
        ino_t inode;
};

/* For the keeper, once it has mounted with subtype=emberfs: device is that mount's, from the mount
 * table. Call it in the keeper's final process: `emberfs unmount` learns from the socket which
 * process listened, waits for its end, and takes that to mean that the cache is unlocked. */
int control_socket_create(dev_t device, bool allow_other, struct control_socket *listener,
                          struct failure *failure);
/* Closes it, and removes its name unless a later mount has taken that. Does nothing if fd < 0. */
void control_socket_remove(struct control_socket *listener);

/* For the worker, on the thread that runs base, which was made after evthread_use_pthreads().
 * The contract's listen_fd stays the caller's. SIGPIPE must be ignored. */
int control_start(struct event_base *base, struct contract *contract, struct cache *cache,
                  struct filesystem *filesystem, struct control **control, struct failure *failure);
/* On the same thread. Drops the clients, cancels their work, and waits a moment for it. Returns
 * false if some still waits for the source: the cache and the filesystem must then not be
 * destroyed. The base may be freed either way. Takes NULL. */
bool control_stop(struct control *control);
