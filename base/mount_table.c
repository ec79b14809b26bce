#include "base/mount_table.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/path.h"

/* The kernel writes space, tab, newline and backslash as three octal digits. */
static char *unescape(char *field)
{
        char *to = field;

        for (const char *from = field; *from; from++) {
                if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
                        *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 |
                                       (from[3] - '0'));
                        from += 3;
                } else {
                        *to++ = *from;
                }
        }
        *to = '\0';
        return field;
}

static bool parse_line(char *line, struct mount_entry *entry)
{
        char *before[6], *after[3], *colon;
        char *rest = strstr(line, " - ");
        unsigned long major_number;

        if (!rest)
                return false;
        *rest = '\0';
        rest += strlen(" - ");
        for (size_t i = 0; i < ARRAY_LENGTH(before); i++)
                before[i] = strsep(&line, " ");
        for (size_t i = 0; i < ARRAY_LENGTH(after); i++)
                after[i] = strsep(&rest, " ");
        if (!before[5] || !after[2])
                return false;
        major_number = strtoul(before[2], &colon, 10);
        if (*colon != ':')
                return false;
        *entry = (struct mount_entry){
                .id = (int)strtol(before[0], NULL, 10),
                .parent_id = (int)strtol(before[1], NULL, 10),
                .device = makedev(major_number, strtoul(colon + 1, NULL, 10)),
                .root = unescape(before[3]),
                .mountpoint = unescape(before[4]),
                .options = before[5],
                .type = unescape(after[0]),
                .source = unescape(after[1]),
                .super_options = after[2],
        };
        return true;
}

int mount_table_parse(struct mount_table *table, const char *text)
{
        size_t lines = 1;

        for (const char *at = text; *at; at++)
                lines += *at == '\n';
        *table = (struct mount_table){
                .entries = calloc(lines, sizeof(*table->entries)),
                .text = strdup(text),
        };
        if (!table->entries || !table->text) {
                mount_table_clear(table);
                return -ENOMEM;
        }
        for (char *rest = table->text; rest;)
                table->count += parse_line(strsep(&rest, "\n"), &table->entries[table->count]);
        return 0;
}

int mount_table_read(struct mount_table *table)
{
        AUTO_FREE char *text = NULL;
        size_t size = 0;
        FILE *file = fopen("/proc/self/mountinfo", "re");
        bool whole;

        *table = (struct mount_table){0};
        if (!file)
                return -errno;
        whole = getdelim(&text, &size, '\0', file) > 0 && !ferror(file);
        fclose(file);
        return whole ? mount_table_parse(table, text) : -EIO;
}

void mount_table_clear(struct mount_table *table)
{
        free(table->entries);
        free(table->text);
        *table = (struct mount_table){0};
}

static bool has_parent(const struct mount_table *table, const struct mount_entry *entry)
{
        for (size_t i = 0; i < table->count; i++)
                if (table->entries[i].id == entry->parent_id && &table->entries[i] != entry)
                        return true;
        return false;
}

/* The first mount that a walk meets after parent. It hides its siblings further down. */
static const struct mount_entry *next_on_walk(const struct mount_table *table,
                                              const struct mount_entry *parent, const char *path)
{
        const struct mount_entry *next = NULL;

        for (size_t i = 0; i < table->count; i++) {
                const struct mount_entry *entry = &table->entries[i];

                if (entry == parent || !path_is_within(path, entry->mountpoint))
                        continue;
                if (parent ? entry->parent_id != parent->id : has_parent(table, entry))
                        continue;
                if (!next || strlen(entry->mountpoint) <= strlen(next->mountpoint))
                        next = entry;
        }
        return next;
}

const struct mount_entry *mount_table_find(const struct mount_table *table, const char *path)
{
        const struct mount_entry *found = NULL;

        /* Bounded, since a table that changed while it was read may hold a cycle. */
        for (size_t step = 0; step < table->count; step++) {
                const struct mount_entry *next = next_on_walk(table, found, path);

                if (!next)
                        break;
                found = next;
        }
        return found;
}

const struct mount_entry *mount_table_at(const struct mount_table *table, const char *path)
{
        const struct mount_entry *entry = mount_table_find(table, path);

        return entry && strcmp(entry->mountpoint, path) == 0 ? entry : NULL;
}

bool mount_entry_is_emberfs(const struct mount_entry *entry)
{
        return entry && strcmp(entry->type, MOUNT_TYPE_EMBERFS) == 0;
}

/* Returns what follows the option's name, or NULL. */
static const char *find_option(const char *options, const char *name)
{
        size_t length = strlen(name);

        while (*options) {
                if (strcspn(options, "=,") == length && strncmp(options, name, length) == 0)
                        return options + length;
                options += strcspn(options, ",");
                options += *options == ',';
        }
        return NULL;
}

bool mount_entry_has_option(const struct mount_entry *entry, const char *name)
{
        return find_option(entry->options, name) || find_option(entry->super_options, name);
}

uid_t mount_entry_owner(const struct mount_entry *entry)
{
        const char *value = find_option(entry->super_options, "user_id");

        return value && *value == '=' ? (uid_t)strtoul(value + 1, NULL, 10) : 0;
}
