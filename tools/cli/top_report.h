/* What `top` knows of one interval: the object that --json prints. */
#pragma once

#include <jansson.h>

#include "location.h"

/* Asks the daemon, and gives the rates since *sample, which it replaces. With no earlier sample
 * they are 0. Complains where it fails. */
enum exit_code top_report_take(const struct location *location, json_t **sample, json_t **report);
