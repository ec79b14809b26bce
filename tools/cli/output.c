#include "output.h"

#include <stdarg.h>
#include <unistd.h>

#include "base/json_name.h"

static bool progress_shown;

void output_escaped(FILE *out, const char *text)
{
        while (*text) {
                unsigned char first = (unsigned char)text[0];
                size_t length = utf8_character_bytes(text);

                if (length == 0 || first < ' ' || first == 0x7f ||
                    (first == 0xc2 && (unsigned char)text[1] < 0xa0)) {
                        fprintf(out, "\\x%02x", first);
                        text++;
                } else {
                        fwrite(text, 1, length, out);
                        text += length;
                }
        }
}

void output_name(const json_t *name)
{
        output_escaped(stdout, json_is_string(name) ? json_string_value(name) : "");
}

enum exit_code output_no_memory(void)
{
        return complain(EXIT_FAILED, "out of memory; free some and try again");
}

enum exit_code output_json(const json_t *value)
{
        if (!value || (json_dumpf(value, stdout, JSON_INDENT(2)) < 0 && !ferror(stdout)))
                return output_no_memory();
        putchar('\n');
        return EXIT_DONE;
}

void output_progress(const char *format, ...)
{
        va_list arguments;

        if (!isatty(STDERR_FILENO))
                return;
        fputs("\r\033[K", stderr);
        va_start(arguments, format);
        vfprintf(stderr, format, arguments);
        va_end(arguments);
        fflush(stderr);
        progress_shown = true;
}

void output_progress_clear(void)
{
        if (progress_shown)
                output_progress("%s", "");
        progress_shown = false;
}

uint64_t number_at(const json_t *object, const char *key)
{
        return (uint64_t)json_integer_value(json_object_get(object, key));
}

const char *text_at(const json_t *object, const char *key)
{
        const char *text = json_string_value(json_object_get(object, key));

        return text ? text : "";
}
