#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json_name.h"
#include "call.h"
#include "output.h"

#define POLL_NS (20 * MILLISECOND_NS)
/* Well beyond what the keeper allows the old worker to end, and the new one to start. */
#define PATIENCE_SECONDS 180

static enum exit_code await_outcome(struct call *call, const json_t *begun, json_t **outcome)
{
        int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_SECONDS * SECOND_NS;

        call->request = "upgrade-outcome";
        call->outlasts_silence = true;
        for (; clock_monotonic_ns() < deadline_ns; clock_sleep(POLL_NS)) {
                enum exit_code code = call_daemon(call, outcome);

                if (code != EXIT_DONE || number_at(*outcome, "tried") != number_at(begun, "tried"))
                        return code;
                json_decref(take_pointer(outcome));
        }
        return complain(EXIT_FAILED,
                        "%s: the keeper has not upgraded within %d seconds; see the system log",
                        call->subject, PATIENCE_SECONDS);
}

static enum exit_code run(const struct invocation *invocation)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        AUTO_JSON json_t *begun = NULL;
        AUTO_JSON json_t *outcome = NULL;
        struct location location;
        struct call call = {.location = &location, .request = "upgrade", .repeatable = true};
        enum exit_code code = location_read_mounts(&table);

        if (code == EXIT_DONE)
                code = location_find(&table, invocation->operands[0], &location);
        if (code != EXIT_DONE)
                return code;
        call.subject = location.mount->mountpoint;
        code = call_daemon(&call, &begun);
        if (code == EXIT_DONE)
                code = await_outcome(&call, begun, &outcome);
        if (code != EXIT_DONE)
                return code;
        if (json_is_string(json_object_get(outcome, "failure")))
                return complain(EXIT_FAILED, "%s: the old binary stays: %s", call.subject,
                                text_at(outcome, "failure"));
        output_escaped(stdout, call.subject);
        printf(" now runs version %s\n", text_at(outcome, "version"));
        return EXIT_DONE;
}

const struct command command_upgrade = {
        .name = "upgrade",
        .operands = "[MOUNTPOINT]",
        .max_operands = 1,
        .options = (const struct option_row[]){{0}},
        .summary = "Switch to the installed binary, with files open",
        .example = "/mnt/data",
        .run = run,
};
