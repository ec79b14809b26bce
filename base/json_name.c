#include "base/json_name.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "base/cleanup.h"

#define ESCAPE_BYTES 4

size_t utf8_character_bytes(const char *text)
{
        static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
        const unsigned char *bytes = (const unsigned char *)text;
        size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
        uint32_t code = bytes[0] & (0x7fU >> length);

        if (bytes[0] < 0x80)
                return 1;
        if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
                return 0;
        for (size_t i = 1; i < length; i++) {
                if ((bytes[i] & 0xc0) != 0x80)
                        return 0;
                code = code << 6 | (bytes[i] & 0x3f);
        }
        if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
                return 0;
        return length;
}

/* The byte that an escape at the start of text stands for, or 0. */
static int escaped_byte(const char *text)
{
        char digits[3] = {0};
        int byte;

        if (text[0] != '\\' || text[1] != 'x' || strspn(text + 2, "0123456789abcdef") < 2)
                return 0;
        memcpy(digits, text + 2, 2);
        byte = (int)strtol(digits, NULL, 16);
        return byte >= 0x80 || byte == '\\' ? byte : 0;
}

json_t *json_name(const char *name)
{
        size_t room = strlen(name) * ESCAPE_BYTES + 1, used = 0;
        AUTO_FREE char *text = malloc(room);

        if (!text)
                return NULL;
        while (*name) {
                size_t length = escaped_byte(name) ? 0 : utf8_character_bytes(name);

                if (length == 0)
                        snprintf(text + used, room - used, "\\x%02x", (unsigned char)*name++);
                memcpy(text + used, name, length);
                used += length ? length : ESCAPE_BYTES;
                name += length;
        }
        return json_stringn_nocheck(text, used);
}

int json_name_read(const json_t *value, char *name, size_t size)
{
        const char *text = json_string_value(value);

        if (!text || strlen(text) != json_string_length(value))
                return -EINVAL;
        for (size_t used = 0; used < size; used++) {
                int byte = escaped_byte(text);

                name[used] = (char)(byte ? byte : *text);
                if (!*text)
                        return 0;
                text += byte ? ESCAPE_BYTES : 1;
        }
        return -ENAMETOOLONG;
}
