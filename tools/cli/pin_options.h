/* --lease and --job, for the commands that make or remove pins. */
#pragma once

#include <jansson.h>

#include "command.h"

#define LEASE_OPTION                                                                               \
        {                                                                                          \
                .name = "lease", .placeholder = "TIME", .help = "End the pin after this long"      \
        }
#define JOB_OPTION                                                                                 \
        {                                                                                          \
                .name = "job", .placeholder = "ID", .help = "The job whose pins these are"         \
        }

/* Makes a request's fields of those that the command has and was given. Complains where it fails.
 */
enum exit_code pin_options_read(const struct invocation *invocation, json_t **fields);
