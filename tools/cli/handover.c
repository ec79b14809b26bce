#include "handover.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json_name.h"
#include "output.h"

#define POLL_NS (20 * MILLISECOND_NS)
/* Well beyond what the keeper allows the old worker to end, and the new one to start. */
#define PATIENCE_SECONDS 180

static enum exit_code await_outcome(struct call call, const json_t *begun, json_t **outcome)
{
        int64_t deadline_ns = clock_monotonic_ns() + PATIENCE_SECONDS * SECOND_NS;
        const char *work = call.request;
        char request[32];

        snprintf(request, sizeof(request), "%s-outcome", work);
        call.request = request;
        call.outlasts_silence = true;
        for (; clock_monotonic_ns() < deadline_ns; clock_sleep(POLL_NS)) {
                enum exit_code code = call_daemon(&call, outcome);

                if (code != EXIT_DONE ||
                    (number_at(*outcome, "tried") != number_at(begun, "tried") &&
                     !json_is_true(json_object_get(*outcome, "settling"))))
                        return code;
                json_decref(take_pointer(outcome));
        }
        return complain(EXIT_FAILED,
                        "%s: the %s has not ended within %d seconds; see the system log",
                        call.subject, work, PATIENCE_SECONDS);
}

enum exit_code handover_run(const struct location *location, const char *request,
                            const char *what_stays, json_t **outcome)
{
        const struct call call = {.location = location,
                                  .subject = location->mount->mountpoint,
                                  .request = request,
                                  .repeatable = true};
        AUTO_JSON json_t *begun = NULL;
        AUTO_JSON json_t *last = NULL;
        enum exit_code code = call_daemon(&call, &begun);

        if (code == EXIT_DONE)
                code = await_outcome(call, begun, &last);
        if (code != EXIT_DONE)
                return code;
        if (json_is_string(json_object_get(last, "failure")))
                return complain(EXIT_FAILED, "%s: %s: %s", call.subject, what_stays,
                                text_at(last, "failure"));
        *outcome = take_pointer(&last);
        return EXIT_DONE;
}
