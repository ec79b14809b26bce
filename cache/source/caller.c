#include "cache/caller.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

static const char *field_value(const char *line, const char *name)
{
        size_t length = strlen(name);

        return strncmp(line, name, length) == 0 ? line + length : NULL;
}

static bool next_number(const char **text, unsigned long *number)
{
        char *end;

        *number = strtoul(*text, &end, 10);
        if (end == *text)
                return false;
        *text = end;
        return true;
}

/* A request carries the filesystem id, or during access() the real one. */
static bool has_number(const char *text, unsigned long wanted)
{
        unsigned long number;

        while (next_number(&text, &number))
                if (number == wanted)
                        return true;
        return false;
}

static int parse_groups(struct caller *caller, const char *text)
{
        unsigned long number;
        size_t count = 0;

        for (const char *rest = text; next_number(&rest, &number);)
                count++;
        if (count == 0)
                return 0;
        caller->groups = calloc(count, sizeof(gid_t));
        if (!caller->groups)
                return -ENOMEM;
        while (caller->group_count < count && next_number(&text, &number))
                caller->groups[caller->group_count++] = (gid_t)number;
        return 0;
}

static int read_groups(struct caller *caller, FILE *status)
{
        AUTO_FREE char *line = NULL;
        size_t room = 0;

        while (getline(&line, &room, status) >= 0) {
                const char *uids = field_value(line, "Uid:");
                const char *gids = field_value(line, "Gid:");
                const char *groups = field_value(line, "Groups:");

                if ((uids && !has_number(uids, caller->uid)) ||
                    (gids && !has_number(gids, caller->gid)))
                        return 0;
                if (groups)
                        return parse_groups(caller, groups);
        }
        return feof(status) ? 0 : -errno;
}

static int load_groups(struct caller *caller)
{
        char path[64];

        (void)snprintf(path, sizeof(path), "/proc/%d/status", (int)caller->tid);
        FILE *status = fopen(path, "re");
        if (!status)
                return -errno;
        int result = read_groups(caller, status);
        (void)fclose(status);
        return result;
}

int caller_load_groups(struct caller *caller)
{
        if (caller->groups_known)
                return 0;

        /* Any other failure must not pass for "no groups": a group can also take rights away. */
        int result = caller->tid > 0 ? load_groups(caller) : 0;
        if (result < 0 && result != -ENOENT && result != -ESRCH)
                return result;
        caller->groups_known = true;
        return 0;
}

bool caller_in_group(struct caller *caller, gid_t gid)
{
        if (caller->gid == gid)
                return true;
        if (caller_load_groups(caller) < 0)
                return false;
        for (size_t i = 0; i < caller->group_count; i++)
                if (caller->groups[i] == gid)
                        return true;
        return false;
}

int caller_copy(struct caller *copy, struct caller *caller)
{
        *copy = (struct caller){.uid = caller->uid, .gid = caller->gid, .tid = caller->tid};

        int result = caller_load_groups(caller);
        if (result < 0)
                return result;
        if (caller->group_count > 0) {
                copy->groups = calloc(caller->group_count, sizeof(gid_t));
                if (!copy->groups)
                        return -ENOMEM;
                memcpy(copy->groups, caller->groups, caller->group_count * sizeof(gid_t));
        }
        copy->group_count = caller->group_count;
        copy->groups_known = true;
        return 0;
}

void caller_clear(struct caller *caller)
{
        free(take_pointer(&caller->groups));
        caller->group_count = 0;
        caller->groups_known = false;
}

struct caller caller_of_daemon(void)
{
        return (struct caller){.uid = geteuid(), .gid = getegid()};
}
