/* The descriptors that the daemon gets from whoever started it. */
#pragma once

#include "base/settings.h"

/* Closes all but the standard streams, and fills those that are closed. */
void streams_drop_inherited(void);
/* While `emberfs mount` waits, warnings go to its caller. */
void streams_log_to_caller(const struct settings *settings);
/* From here on the log goes to syslog, and nobody waits for our streams to close. In the
 * foreground they stay. */
void streams_let_go(const struct settings *settings);
