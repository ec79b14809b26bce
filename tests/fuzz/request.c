/* Any bytes as a client's line. What is accepted must be safe for a handler to use. */
#include <stdlib.h>
#include <string.h>

#include "../../daemon/control/request.h"
#include "base/cleanup.h"
#include "base/json_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* Each field is allowed in one of these and refused in another. */
static const struct request_type types[] = {
        {.name = "stats"},
        {.name = "status", .fields = REQUEST_PATH | REQUEST_LIST},
        {.name = "pin", .fields = REQUEST_PATH | REQUEST_JOB | REQUEST_LEASE},
        {.name = "policy-add", .fields = REQUEST_RULE_TEXT | REQUEST_FIRST | REQUEST_APPEND},
        {.name = "policy-remove", .fields = REQUEST_RULE_ID},
        {0},
};

static void require(bool holds)
{
        if (!holds)
                abort();
}

/* Text that came from a client goes back in replies, as valid JSON and unchanged. */
static void check_echo(const char *text, size_t room)
{
        static char again[PATH_BYTES];
        size_t length = 0;

        require(strnlen(text, room) < room);
        AUTO_JSON json_t *reply = json_pack("[o]", json_name(text));
        AUTO_FREE char *line = protocol_line(reply, &length);
        require(line && strchr(line, '\n') == line + length - 1);
        AUTO_JSON json_t *parsed = json_loadb(line, length, 0, NULL);
        require(json_name_read(json_array_get(parsed, 0), again, sizeof(again)) == 0);
        require(strcmp(again, text) == 0);
}

static void check_field(const struct request *request, enum request_field field, bool is_set)
{
        require(!is_set || (request->type->fields & field));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
        static struct request request;
        struct failure failure = {0};

        if (request_parse(types, (const char *)bytes, length, &request, &failure) < 0) {
                require(failure.text[0]);
                check_echo(failure.text, sizeof(failure.text));
                return 0;
        }
        require(length < PROTOCOL_MAX_REQUEST_BYTES);
        check_echo(request.path, sizeof(request.path));
        check_echo(request.job, sizeof(request.job));
        require(request.rules.text[RULES_MAX_TOTAL_BYTES] == '\0');
        require(request.lease_seconds >= 0 && request.lease_seconds <= PROTOCOL_MAX_LEASE_SECONDS);
        if (request.type->fields & REQUEST_PATH)
                require(request.path[0] == '/' && !strstr(request.path, "/../"));
        check_field(&request, REQUEST_PATH, request.path[0]);
        check_field(&request, REQUEST_LIST, request.list);
        check_field(&request, REQUEST_JOB, request.job[0]);
        check_field(&request, REQUEST_LEASE, request.lease_seconds);
        check_field(&request, REQUEST_RULE_TEXT, request.rules.text[0]);
        check_field(&request, REQUEST_RULE_ID, request.rules.id);
        check_field(&request, REQUEST_FIRST, request.rules.first);
        check_field(&request, REQUEST_APPEND, request.rules.append);
        return 0;
}
