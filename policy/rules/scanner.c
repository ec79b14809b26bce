#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/json_name.h"
#include "rule.h"

static PRINTF_LIKE(3, 0) void describe(const struct scanner *scanner, struct failure *message,
                                       const char *format, va_list arguments)
{
        char text[sizeof(message->text)];
        unsigned column = 1;

        for (const char *byte = scanner->line; byte < scanner->at; byte++)
                column += (*byte & 0xc0) != 0x80;
        vsnprintf(text, sizeof(text), format, arguments);
        failure_set(message, -EINVAL, "column %u: %s", column, text);
}

int scanner_refuse(const struct scanner *scanner, const char *format, ...)
{
        va_list arguments;

        va_start(arguments, format);
        describe(scanner, scanner->failure, format, arguments);
        va_end(arguments);
        return -EINVAL;
}

void scanner_warn(const struct scanner *scanner, const char *format, ...)
{
        struct failure message;
        va_list arguments;

        if (!scanner->warnings)
                return;
        va_start(arguments, format);
        describe(scanner, &message, format, arguments);
        va_end(arguments);
        scanner->warnings->warn(scanner->warnings->context, message.text);
}

char scanner_skip_blanks(struct scanner *scanner)
{
        scanner->at += strspn(scanner->at, " \t");
        return *scanner->at;
}

size_t scanner_peek_word(const struct scanner *scanner, char word[WORD_BYTES])
{
        size_t length = 0;

        memset(word, 0, WORD_BYTES);
        for (const char *at = scanner->at; isalnum((unsigned char)*at) || *at == '_' || *at == '-';
             at++, length++)
                if (length < WORD_BYTES - 1)
                        word[length] = (char)tolower((unsigned char)*at);
        return length;
}

int scanner_check_text(struct scanner scanner)
{
        while (*scanner.at) {
                size_t bytes = utf8_character_bytes(scanner.at);

                if (bytes == 0)
                        return scanner_refuse(&scanner, "this is not UTF-8; convert the text, or "
                                                        "write ? for such a byte in a name");
                if (iscntrl((unsigned char)*scanner.at) && *scanner.at != '\t')
                        return scanner_refuse(&scanner, "a control character; keep a rule on one "
                                                        "line, and write ? for one in a name");
                scanner.at += bytes;
        }
        return 0;
}
