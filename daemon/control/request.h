/* What a client may ask, and the parser of its one line. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/failure.h"
#include "base/path.h"
#include "base/protocol.h"
#include "policy/rules.h"

struct client;

enum request_audience {
        REQUEST_FOR_OWNER, /* root and the mount's owner */
        REQUEST_FOR_USERS, /* whoever may enter the mount */
};

enum request_field {
        REQUEST_PATH = 1 << 0, /* required */
        REQUEST_LIST = 1 << 1,
        REQUEST_JOB = 1 << 2,
        REQUEST_LEASE = 1 << 3,
        REQUEST_PRELOAD = 1 << 6,
        REQUEST_PRELOAD_ID = 1 << 7,
        REQUEST_RULE_TEXT = 1 << 8, /* required */
        REQUEST_RULE_ID = 1 << 9,
        REQUEST_FIRST = 1 << 10,
        REQUEST_APPEND = 1 << 11,
};

struct request_type {
        const char *name;
        enum request_audience audience;
        unsigned fields;
        bool blocks; /* Runs on a thread of its own. Any other runs in the event loop. */
        /* On 0, a NULL result means that memory ran out. */
        int (*run)(struct client *client, json_t **result, struct failure *failure);
};

struct preload_fields {
        int64_t names_bytes;
        int64_t shard_index;
        int64_t shard_count;
        int64_t rate_bytes;
        int64_t id;
        bool is_list;
        bool pin;
        bool partial;
        bool detach;
        bool cancel;
};

struct request {
        const struct request_type *type;
        char path[PATH_BYTES];
        bool list;
        char job[PROTOCOL_MAX_JOB_BYTES + 1]; /* "" if none */
        int64_t lease_seconds;                /* 0 if none */
        struct preload_fields preload;
        struct {
                char text[RULES_MAX_TOTAL_BYTES + 1];
                uint32_t id;
                bool first;
                bool append;
        } rules;
};

/* Ends with a row that has no name. */
extern const struct request_type request_types[];

/* A pure function of its arguments. The line may hold any bytes. */
int request_parse(const struct request_type *types, const char *line, size_t length,
                  struct request *request, struct failure *failure);
