#include "text.h"

#include <string.h>
#include <unistd.h>

#include "base/macros.h"

void text_read(int fd, char text[TEXT_BYTES])
{
        off_t start = lseek(fd, 0, SEEK_END) - (TEXT_BYTES - 1);
        ssize_t length = pread(fd, text, TEXT_BYTES - 1, MAX(start, 0));

        text[MAX(length, 0)] = '\0';
}

const char *text_last_line(int fd, char text[TEXT_BYTES])
{
        char *newline;

        text_read(fd, text);
        while ((newline = strrchr(text, '\n')) && !newline[1])
                *newline = '\0';
        return newline ? newline + 1 : text;
}

char *text_tame(char *text)
{
        for (char *at = text; *at; at++)
                if ((unsigned char)*at < ' ' || *at == '\x7f')
                        *at = '?';
        return text;
}
