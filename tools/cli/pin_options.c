#include "pin_options.h"

#include <string.h>

#include "base/clock.h"
#include "base/json_name.h"
#include "base/protocol.h"
#include "base/units.h"
#include "output.h"

enum exit_code pin_options_read(const struct invocation *invocation, json_t **fields)
{
        const char *lease = invocation_option(invocation, "lease");
        const char *job = invocation_option(invocation, "job");
        int64_t lease_ns = 0;

        if (lease && (units_parse_time(lease, &lease_ns) < 0 || lease_ns < SECOND_NS ||
                      lease_ns / SECOND_NS > PROTOCOL_MAX_LEASE_SECONDS))
                return complain(EXIT_USAGE,
                                "--lease '%s': not a time from 1s to 3650d; give one like 12h",
                                lease);
        if (job && (!job[0] || strlen(job) > PROTOCOL_MAX_JOB_BYTES))
                return complain(EXIT_USAGE, "--job: empty or too long; give an id of 1 to %d bytes",
                                PROTOCOL_MAX_JOB_BYTES);
        *fields = json_object();
        if (!*fields || (job && json_object_set_new(*fields, "job", json_name(job)) < 0) ||
            (lease &&
             json_object_set_new(*fields, "lease_seconds", json_integer(lease_ns / SECOND_NS)) < 0))
                return output_no_memory();
        return EXIT_DONE;
}
