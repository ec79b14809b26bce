/* inih's limit on a line, its continuation lines and its inline comments would each cut a rule or a
 * path silently, and not every build lets them be set. So it gets each line trimmed, and no more of
 * it than it takes, to find the section and the key. The value comes from the whole line. */
#include "config_text.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/config.h"
#include "base/log.h"

#define BLANKS " \t\f\v"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct reader {
        int (*take)(void *context, const struct config_entry *entry, struct failure *failure);
        void *context;
        struct config_entry entry;
        char *rest;
        const char *end; /* A NUL before this is the file's own. */
        char *line;
        bool is_unheard; /* The line says something, and inih has not yet told what. */
        int result;
        struct failure cause;
};

/* What looks like a blank in an editor. Files that were joined have a BOM on later lines too. */
static size_t blank_bytes(const char *text)
{
        if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
                return strlen(BYTE_ORDER_MARK);
        if (strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0)
                return strlen(NO_BREAK_SPACE);
        return *text && strchr(BLANKS, *text);
}

static char *skip_blanks(char *text)
{
        while (blank_bytes(text))
                text += blank_bytes(text);
        return text;
}

static char *trim(char *text)
{
        char *start = skip_blanks(text), *end = start;

        for (char *at = start; *at; at = skip_blanks(end))
                end = at + 1;
        *end = '\0';
        return start;
}

static bool says_nothing(char *text)
{
        return strchr("#;", *skip_blanks(text)) != NULL;
}

/* Within a rule's braces, # and ; belong to a name. */
static void cut_comment(char *text)
{
        bool in_braces = false;

        for (char *at = text; *at; at++) {
                if (*at == '\\' && at[1]) {
                        at++;
                } else if (*at == '{' || *at == '}') {
                        in_braces = *at == '{';
                } else if (!in_braces && blank_bytes(at) && strchr("#;", at[blank_bytes(at)])) {
                        *at = '\0';
                        return;
                }
        }
}

/* Quotes around only a part stay, as around a rule's expression. */
static int read_value(struct reader *reader)
{
        char *text = reader->line + strcspn(reader->line, "=:") + 1;
        char *value = skip_blanks(text), *closing = NULL;

        if (*value == '"' || *value == '\'') {
                closing = strchr(value + 1, *value);
                if (!closing)
                        return failure_set(&reader->cause, -EINVAL,
                                           "the quote %c is not closed; add one after the value",
                                           *value);
        }
        reader->entry.is_quoted = closing && says_nothing(closing + 1);
        if (reader->entry.is_quoted) {
                *closing = '\0';
                reader->entry.value = value + 1;
                return 0;
        }
        cut_comment(text);
        reader->entry.value = trim(text);
        if (strstr(reader->entry.value, NO_BREAK_SPACE))
                return failure_set(&reader->cause, -EINVAL,
                                   "the value has a no-break space; type a plain one, or put the "
                                   "value in quotes if it is meant");
        return 0;
}

static int hear(void *context, const char *section, const char *key, const char *start_of_value)
{
        struct reader *reader = context;
        char section_name[64], key_name[64];

        /* Some builds also call for a section, or for a key without a value. */
        if (!key || !start_of_value)
                return true;
        snprintf(section_name, sizeof(section_name), "%s", section);
        snprintf(key_name, sizeof(key_name), "%s", key);
        reader->is_unheard = false;
        reader->entry.section = trim(section_name);
        reader->entry.key = reader->line[0] == '[' ? NULL : trim(key_name);
        if (reader->entry.key)
                reader->result = read_value(reader);
        if (reader->result == 0)
                reader->result = reader->take(reader->context, &reader->entry, &reader->cause);
        reader->entry.section = reader->entry.key = NULL;
        return true;
}

static int cut_line(struct reader *reader)
{
        char *line = reader->rest, *end = line + strcspn(line, "\r\n");

        reader->entry.line++;
        if (!*end && end < reader->end)
                return failure_set(&reader->cause, -EINVAL,
                                   "a NUL byte, as in UTF-16 or a damaged file; save it as UTF-8 "
                                   "text");
        if (end - line > CONFIG_MAX_LINE_BYTES)
                return failure_set(&reader->cause, -EINVAL,
                                   "the line is over %d bytes; shorten it, or split its rule",
                                   CONFIG_MAX_LINE_BYTES);
        reader->rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
        *end = '\0';
        reader->line = trim(line);
        reader->is_unheard = !says_nothing(reader->line);
        return 0;
}

/* inih tells of a section only with a key in it, so it is given one. */
static char *probe_section(struct reader *reader, char *buffer, int size)
{
        char *closing;

        cut_comment(reader->line);
        closing = strchr(reader->line, ']');
        if (!closing || closing - reader->line >= size - 2 || !says_nothing(closing + 1)) {
                reader->result = failure_set(&reader->cause, -EINVAL,
                                             "'%.64s' is no section; write [mount] or [rules] on a "
                                             "line of its own",
                                             reader->line);
                return NULL;
        }
        snprintf(buffer, size, "probe=\n");
        return buffer;
}

static char *feed(char *buffer, int size, void *context)
{
        struct reader *reader = context;

        if (reader->is_unheard && reader->line[0] == '[')
                return probe_section(reader, buffer, size);
        if (reader->is_unheard || reader->result < 0 || reader->rest >= reader->end)
                return NULL;
        reader->result = cut_line(reader);
        if (reader->result < 0)
                return NULL;
        snprintf(buffer, size, "%.*s\n", size - 3, reader->line);
        return buffer;
}

/* Gives the length. One byte past the limit is read, so that a longer file is known. */
static int load(const char *file, char *text, struct failure *failure)
{
        AUTO_CLOSE int fd = open(file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        struct stat status;
        size_t length = 0;
        ssize_t count = fd < 0 || fstat(fd, &status) < 0 ? -1 : 1;

        if (count > 0 && !S_ISREG(status.st_mode))
                return failure_set(failure, -EINVAL,
                                   "%s is not a regular file; name a configuration file", file);
        while (count > 0 && length <= CONFIG_MAX_FILE_BYTES) {
                count = read(fd, text + length, CONFIG_MAX_FILE_BYTES + 1 - length);
                length += MAX(count, 0);
        }
        if (count < 0)
                return failure_set(failure, -errno,
                                   "cannot read %s: %s; check its name and permissions", file,
                                   error_text(errno));
        if (length > CONFIG_MAX_FILE_BYTES)
                return failure_set(failure, -EFBIG,
                                   "%s is too large for a configuration; keep it to %d KiB", file,
                                   (int)(CONFIG_MAX_FILE_BYTES / KIB));
        text[length] = '\0';
        return (int)length;
}

int config_text_read(const char *file,
                     int (*take)(void *context, const struct config_entry *entry,
                                 struct failure *failure),
                     void *context, struct failure *failure)
{
        AUTO_FREE char *text = calloc(1, CONFIG_MAX_FILE_BYTES + 1);
        struct reader reader = {.take = take, .context = context, .entry.file = file, .rest = text};
        int length;

        if (!text)
                return failure_set(failure, -ENOMEM, "out of memory; free some, and try again");
        length = load(file, text, failure);
        if (length < 0)
                return length;
        reader.end = text + length;
        if (ini_parse_stream(feed, &reader, hear, &reader) < 0)
                return failure_set(failure, -ENOMEM, "out of memory; free some, and try again");
        if (reader.result == 0 && reader.is_unheard)
                reader.result = failure_set(&reader.cause, -EINVAL,
                                            "'%.64s' is no setting; write KEY = VALUE on one line, "
                                            "or start a comment with #",
                                            reader.line);
        if (reader.result < 0)
                return failure_set(failure, reader.result, "%s:%u: %s", file, reader.entry.line,
                                   reader.cause.text);
        return length;
}
