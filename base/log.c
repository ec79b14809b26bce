#include "base/log.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* With its prefix a line fits PIPE_BUF, so lines from several processes never mix. */
#define TEXT_BYTES (PIPE_BUF - 64)
#define ESCAPE_BYTES sizeof("\\x00")

static atomic_int highest_level = LOG_INFO;
static atomic_bool uses_syslog;

void log_open(int level, bool to_syslog)
{
        if (to_syslog)
                openlog("emberfs", LOG_PID, LOG_DAEMON);
        highest_level = level;
        uses_syslog = to_syslog;
}

static void escape(char escaped[TEXT_BYTES], const char *text)
{
        size_t length = 0;

        for (; *text && length + ESCAPE_BYTES <= TEXT_BYTES; text++) {
                unsigned char letter = *text;

                if (iscntrl(letter))
                        length += snprintf(escaped + length, ESCAPE_BYTES, "\\x%02x", letter);
                else
                        escaped[length++] = *text;
        }
        escaped[length] = '\0';
}

/* The variable alone does not tell, since it is inherited past a redirection. */
static bool standard_error_is_journal(void)
{
        const char *stream = getenv("JOURNAL_STREAM");
        struct stat status;
        char ours[48];

        if (!stream || fstat(STDERR_FILENO, &status) < 0)
                return false;
        snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
        return strcmp(stream, ours) == 0;
}

const char *log_prefix(int level)
{
        static const char *const priorities[] = {"<0>", "<1>", "<2>", "<3>",
                                                 "<4>", "<5>", "<6>", "<7>"};

        return standard_error_is_journal() ? priorities[LOG_PRI(level)] : "emberfs: ";
}

/* Bypasses stdio, whose lock a forked child may find taken. */
static void write_to_standard_error(int level, const char *text)
{
        char line[PIPE_BUF];
        int length = snprintf(line, sizeof(line), "%s%s\n", log_prefix(level), text);

        while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
                continue;
}

void log_line(int level, const char *format, ...)
{
        int saved_errno = errno;
        char text[TEXT_BYTES];
        char escaped[TEXT_BYTES];
        va_list arguments;

        if (level > highest_level)
                return;
        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        escape(escaped, text);
        if (uses_syslog)
                syslog(level, "%s", escaped);
        else
                write_to_standard_error(level, escaped);
        errno = saved_errno;
}

const char *error_text(int error)
{
        static _Thread_local char unknown[64];

        return strerror_r(abs(error), unknown, sizeof(unknown));
}
