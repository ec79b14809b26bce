#include "base/failure.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The cause and the remedy come last, so a text that is too long loses its middle. */
static void shorten(struct failure *failure, const char *text)
{
        int half = (int)sizeof(failure->text) / 2 - 2;

        snprintf(failure->text, sizeof(failure->text), "%.*s...%.*s", half, text, half,
                 text + strlen(text) - half);
}

int failure_set(struct failure *failure, int error, const char *format, ...)
{
        /* A buffer of its own lets the arguments quote the failure's earlier text. */
        char text[3 * PATH_MAX];
        va_list arguments;

        if (!failure)
                return error;
        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        for (char *letter = text; *letter; letter++)
                if (iscntrl((unsigned char)*letter))
                        *letter = '?';
        if (strlen(text) < sizeof(failure->text))
                memcpy(failure->text, text, strlen(text) + 1);
        else
                shorten(failure, text);
        return error;
}
