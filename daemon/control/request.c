#include "request.h"

#include <errno.h>
#include <string.h>

#include "base/json_name.h"
#include "base/protocol.h"

/* The parser recurses, so nesting is bounded before it sees the line. */
#define MAX_DEPTH 16

static bool is_too_deep(const char *line, size_t length)
{
        bool quoted = false;
        int depth = 0;

        for (size_t i = 0; i < length && depth <= MAX_DEPTH; i++) {
                if (line[i] == '"')
                        quoted = !quoted;
                else if (quoted)
                        i += line[i] == '\\';
                else
                        depth += (line[i] == '[' || line[i] == '{') -
                                 (line[i] == ']' || line[i] == '}');
        }
        return depth > MAX_DEPTH;
}

/* Returns 0 if the key is none of these, and 1 if it was read. */
static int parse_rule_field(const char *key, const json_t *value, struct request *request,
                            struct failure *failure)
{
        unsigned fields = request->type->fields;
        bool valid = json_is_boolean(value);

        if (strcmp(key, "text") == 0 && (fields & REQUEST_RULE_TEXT)) {
                valid = json_is_string(value) && json_string_length(value) <= RULES_MAX_TOTAL_BYTES;
                if (valid)
                        memcpy(request->rules.text, json_string_value(value),
                               json_string_length(value));
        } else if (strcmp(key, "id") == 0 && (fields & REQUEST_RULE_ID)) {
                request->rules.id = (uint32_t)json_integer_value(value);
                valid = json_is_integer(value) && request->rules.id == json_integer_value(value);
        } else if (strcmp(key, "first") == 0 && (fields & REQUEST_FIRST)) {
                request->rules.first = json_is_true(value);
        } else if (strcmp(key, "append") == 0 && (fields & REQUEST_APPEND)) {
                request->rules.append = json_is_true(value);
        } else {
                return 0;
        }
        return valid ? 1
                     : failure_set(failure, -EINVAL, "\"%s\" has the wrong type or is too large",
                                   key);
}

/* Returns as parse_rule_field() does. */
static int parse_preload_field(const char *key, const json_t *value, struct request *request,
                               struct failure *failure)
{
        struct preload_fields *fields = &request->preload;
        const struct {
                const char *key;
                enum request_field field;
                bool *flag;
                int64_t *number;
                int64_t most;
        } rows[] = {
                {"names_bytes", REQUEST_PRELOAD, NULL, &fields->names_bytes,
                 PROTOCOL_MAX_NAMES_BYTES},
                {"shard_index", REQUEST_PRELOAD, NULL, &fields->shard_index, PROTOCOL_MAX_SHARDS},
                {"shard_count", REQUEST_PRELOAD, NULL, &fields->shard_count, PROTOCOL_MAX_SHARDS},
                {"rate_bytes", REQUEST_PRELOAD, NULL, &fields->rate_bytes, INT64_MAX},
                {"is_list", REQUEST_PRELOAD, &fields->is_list, NULL, 0},
                {"pin", REQUEST_PRELOAD, &fields->pin, NULL, 0},
                {"partial", REQUEST_PRELOAD, &fields->partial, NULL, 0},
                {"detach", REQUEST_PRELOAD, &fields->detach, NULL, 0},
                {"id", REQUEST_PRELOAD_ID, NULL, &fields->id, INT64_MAX},
                {"cancel", REQUEST_PRELOAD_ID, &fields->cancel, NULL, 0},
        };
        json_int_t number = json_integer_value(value);

        for (size_t i = 0; i < sizeof(rows) / sizeof(rows[0]); i++) {
                if (!(request->type->fields & rows[i].field) || strcmp(key, rows[i].key) != 0)
                        continue;
                if (rows[i].flag && json_is_boolean(value))
                        *rows[i].flag = json_is_true(value);
                else if (rows[i].number && json_is_integer(value) && number >= 0 &&
                         number <= rows[i].most)
                        *rows[i].number = number;
                else
                        return failure_set(failure, -EINVAL,
                                           "\"%s\" has the wrong type or is out of range", key);
                return 1;
        }
        return 0;
}

static int parse_field(const char *key, const json_t *value, struct request *request,
                       struct failure *failure)
{
        unsigned fields = request->type->fields;
        int found = parse_rule_field(key, value, request, failure);

        if (found == 0)
                found = parse_preload_field(key, value, request, failure);
        if (found != 0)
                return MIN(found, 0);
        if (strcmp(key, "path") == 0 && (fields & REQUEST_PATH)) {
                if (json_name_read(value, request->path, sizeof(request->path)) < 0 ||
                    !path_is_valid(request->path))
                        return failure_set(failure, -EINVAL,
                                           "\"path\" is not valid; give it from the mount's root, "
                                           "like \"/a/b\", in under %d bytes",
                                           PATH_BYTES);
        } else if (strcmp(key, "list") == 0 && (fields & REQUEST_LIST)) {
                if (!json_is_boolean(value))
                        return failure_set(failure, -EINVAL, "\"list\" must be true or false");
                request->list = json_is_true(value);
        } else if (strcmp(key, "job") == 0 && (fields & REQUEST_JOB)) {
                if (json_name_read(value, request->job, sizeof(request->job)) < 0 ||
                    !request->job[0])
                        return failure_set(failure, -EINVAL,
                                           "\"job\" must be text of 1 to %d bytes",
                                           PROTOCOL_MAX_JOB_BYTES);
        } else if (strcmp(key, "lease_seconds") == 0 && (fields & REQUEST_LEASE)) {
                request->lease_seconds = json_integer_value(value);
                if (request->lease_seconds < 1 ||
                    request->lease_seconds > PROTOCOL_MAX_LEASE_SECONDS)
                        return failure_set(failure, -EINVAL,
                                           "\"lease_seconds\" must be a whole number, from 1 to "
                                           "3650 days' worth");
        } else if (strcmp(key, "version") != 0 && strcmp(key, "request") != 0) {
                /* To ignore it would report success for something that was not done. */
                return failure_set(failure, -EINVAL,
                                   "%s has no field \"%.64s\" in this daemon; leave it out",
                                   request->type->name, key);
        }
        return 0;
}

static int parse_message(const struct request_type *types, json_t *message, struct request *request,
                         struct failure *failure)
{
        const char *name = json_string_value(json_object_get(message, "request"));
        const char *key;
        json_t *value;

        if (json_integer_value(json_object_get(message, "version")) != PROTOCOL_VERSION)
                return failure_set(failure, -EPROTONOSUPPORT,
                                   "the daemon speaks only protocol version %d; use the emberfs "
                                   "that came with it",
                                   PROTOCOL_VERSION);
        while (types->name && !(name && strcmp(types->name, name) == 0))
                types++;
        if (!types->name)
                return failure_set(
                        failure, -EOPNOTSUPP,
                        "the daemon knows no request \"%.64s\"; use the emberfs that came with it",
                        name ? name : "");
        request->type = types;
        json_object_foreach (message, key, value) {
                int error = parse_field(key, value, request, failure);

                if (error < 0)
                        return error;
        }
        if ((types->fields & REQUEST_RULE_TEXT) && !json_object_get(message, "text"))
                return failure_set(failure, -EINVAL, "%s needs a \"text\"", types->name);
        if ((types->fields & REQUEST_PATH) && !request->path[0])
                return failure_set(failure, -EINVAL, "%s needs a \"path\"", types->name);
        return 0;
}

int request_parse(const struct request_type *types, const char *line, size_t length,
                  struct request *request, struct failure *failure)
{
        AUTO_JSON json_t *message = NULL;

        memset(request, 0, sizeof(*request));
        if (length >= PROTOCOL_MAX_REQUEST_BYTES)
                return failure_set(failure, -EMSGSIZE,
                                   "the request is too long; keep it under %d bytes",
                                   PROTOCOL_MAX_REQUEST_BYTES);
        if (!is_too_deep(line, length))
                message = json_loadb(line, length, JSON_REJECT_DUPLICATES, NULL);
        if (!json_is_object(message))
                return failure_set(failure, -EBADMSG,
                                   "the request is malformed; send one JSON object on one line");
        return parse_message(types, message, request, failure);
}
