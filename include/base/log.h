/* One line for each event, on standard error or in syslog. Control characters are escaped, so a
 * file name cannot forge a line. */
#pragma once

#include <stdbool.h>
#include <syslog.h>

#include "base/macros.h"

/* Until this is called, lines up to LOG_INFO go to standard error. */
void log_open(int level, bool to_syslog);
void log_line(int level, const char *format, ...) PRINTF_LIKE(2, 3);
/* What starts a line on standard error: our name or, where that is the journal, the priority. */
const char *log_prefix(int level);

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LOG_DEBUG, __VA_ARGS__)

/* strerror() for any thread; takes either sign. */
const char *error_text(int error);
