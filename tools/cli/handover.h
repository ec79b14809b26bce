/* Having the keeper replace the worker, and waiting for how that ends. */
#pragma once

#include "call.h"

/* `request` is "upgrade" or "reload"; `what_stays` begins the complaint if the keeper fails. On
 * EXIT_DONE the caller owns the outcome. */
enum exit_code handover_run(const struct location *location, const char *request,
                            const char *what_stays, json_t **outcome);
