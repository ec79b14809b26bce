/* What the daemon and its clients agree on. docs/protocol.md describes the messages. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/mount_table.h"

#define PROTOCOL_VERSION 1

#define PROTOCOL_MAX_REQUEST_BYTES 65536
#define PROTOCOL_MAX_JOB_BYTES 128
#define PROTOCOL_MAX_LEASE_SECONDS (INT64_C(3650) * 24 * 60 * 60)
/* Of the names that follow a preload request. */
#define PROTOCOL_MAX_NAMES 4000000
#define PROTOCOL_MAX_NAMES_BYTES ((size_t)256 << 20)
#define PROTOCOL_MAX_SHARDS 1000000
/* How long a client may take to send its request. */
#define PROTOCOL_REQUEST_SECONDS 10
#define PROTOCOL_MAX_CLIENTS_PER_USER 32
/* Fewer than the clients, so that a user whose work hangs can still ask for stats. */
#define PROTOCOL_MAX_JOBS_PER_USER 16
/* Root and the mount's owner are let in beyond this. */
#define PROTOCOL_MAX_CLIENTS 256
/* A request at work says so this often, so silence means a worker that hangs. */
#define PROTOCOL_PROGRESS_MILLISECONDS 250

/* The places where a mount's socket may be, the best first; false once place is past the last.
 * They follow from the mount table alone, so every user and every bind mount finds the same. */
bool protocol_address(uid_t owner, dev_t device, unsigned place, struct sockaddr_un *address);
/* Returns a socket whose other end, the keeper, is root or the mount's owner, and on which no call
 * waits longer than that. -ECONNREFUSED means that the daemon has died, and -ENOENT that there is
 * no socket. */
int protocol_connect(const struct mount_entry *mount, int patience_seconds, struct ucred *keeper);

/* A message with its newline, to be freed; NULL for a NULL message, or without memory. */
char *protocol_line(const json_t *message, size_t *length);
