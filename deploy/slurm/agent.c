/* Runs emberfs for the plugin, as the job's user. Each line of its output is for people to read.
 * It sets itself no time limit: the plugin kills it, with all that it has started. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json_name.h"
#include "base/log.h"
#include "base/mount_table.h"
#include "base/units.h"
#include "child.h"
#include "text.h"

#define MAX_PATHS 64

enum argument {
        ACTION = 1,
        UID,
        GID,
        JOB,
        PROGRAM,
        LEASE,
        FOLDER,
        PATHS,
        ARGUMENT_COUNT
};

static int become_user(uid_t uid, gid_t gid)
{
        const struct passwd *user = getpwuid(uid);

        if ((user ? initgroups(user->pw_name, gid) : setgroups(0, NULL)) < 0 || setgid(gid) < 0 ||
            setuid(uid) < 0)
                return -errno;
        /* A change of user clears this, and no pin may be made once Slurm has ended the prolog. */
        return prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ? -errno : 0;
}

/* Takes what child_start() returned, and prints a line unless the command succeeds. */
static void finish(struct child *child, int outcome, const char *action, const char *path)
{
        char errors[TEXT_BYTES], line[1024];
        const char *cause;

        if (outcome == 0)
                outcome = child_wait(child, FOREVER_NS);
        if (outcome == 0)
                return;
        cause = outcome < 0 ? error_text(outcome) : text_last_line(child->errors_fd, errors);
        if (strncmp(cause, "emberfs: ", strlen("emberfs: ")) == 0)
                cause += strlen("emberfs: ");
        snprintf(line, sizeof(line), "%s failed for %.256s: %.700s", action, path,
                 cause[0] ? cause : "the command was killed");
        puts(text_tame(line));
}

/* Cuts the next path off a list, in which commas separate and "\," is a comma. */
static char *next_path(char **list)
{
        char *path = *list, *from = path, *to = path;

        for (; *from && *from != ','; from++) {
                if (from[0] == '\\' && from[1] == ',')
                        from++;
                *to++ = *from;
        }
        *list = *from ? from + 1 : from;
        *to = '\0';
        return path;
}

static int preload_one(char **arguments, const char *typed)
{
        AUTO_CHILD struct child child = CHILD_NONE;
        AUTO_FREE char *path = NULL;
        bool is_absolute = typed[0] == '/';
        char *made;

        /* The leading slash also keeps it from being read as an option. */
        if (asprintf(&made, "%s%s%s", is_absolute ? "" : arguments[FOLDER], is_absolute ? "" : "/",
                     typed) < 0)
                return -ENOMEM;
        path = made;
        finish(&child,
               child_start(&child,
                           (const char *[]){arguments[PROGRAM], "preload", "--json", "--pin",
                                            "--job", arguments[JOB], "--lease", arguments[LEASE],
                                            "--", path, NULL},
                           false),
               "preload", path);
        return 0;
}

/* One command for each path, so that a bad one does not spoil the rest. */
static int preload(char **arguments)
{
        const char *done[MAX_PATHS];
        size_t count = 0;
        int error = 0;

        for (char *list = arguments[PATHS]; *list && error == 0;) {
                const char *path = next_path(&list);
                bool is_new = path[0];

                for (size_t i = 0; i < count && is_new; i++)
                        is_new = strcmp(done[i], path) != 0;
                if (!is_new)
                        continue;
                if (count == MAX_PATHS) {
                        printf("preload failed for all but %d paths; name a folder above them\n",
                               MAX_PATHS);
                        break;
                }
                done[count++] = path;
                error = preload_one(arguments, path);
        }
        return error;
}

/* Another user's own mount is no concern of this job's. */
static bool may_serve_job(const struct mount_table *table, const struct mount_entry *entry)
{
        return mount_entry_is_emberfs(entry) && mount_table_at(table, entry->mountpoint) == entry &&
               (mount_entry_owner(entry) == 0 || mount_entry_owner(entry) == getuid());
}

/* Asks every mount, since a link may lead elsewhere by now; and all at once, so that one which
 * hangs does not keep the others' pins. */
static int release(char **arguments, const struct mount_table *table)
{
        struct attempt {
                struct child child;
                int outcome;
        };
        AUTO_FREE struct attempt *attempts = calloc(table->count + 1, sizeof(*attempts));

        if (!attempts)
                return -ENOMEM;
        for (size_t i = 0; i < table->count; i++)
                if (may_serve_job(table, &table->entries[i]))
                        attempts[i].outcome =
                                child_start(&attempts[i].child,
                                            (const char *[]){arguments[PROGRAM], "unpin", "--job",
                                                             arguments[JOB],
                                                             table->entries[i].mountpoint, NULL},
                                            false);
        for (size_t i = 0; i < table->count; i++)
                if (may_serve_job(table, &table->entries[i])) {
                        finish(&attempts[i].child, attempts[i].outcome, "release",
                               table->entries[i].mountpoint);
                        child_clear(&attempts[i].child);
                }
        return 0;
}

struct totals {
        bool answered;
        uint64_t open_hits, open_partials, open_misses, hit_bytes, miss_bytes, passthrough_bytes;
};

static uint64_t count_at(const json_t *row, const char *key)
{
        return json_integer_value(json_object_get(row, key));
}

static void add_mount(char **arguments, const char *mountpoint, struct totals *totals)
{
        AUTO_CHILD struct child child = CHILD_NONE;
        AUTO_JSON json_t *report = NULL;
        const json_t *row;
        size_t i;

        if (child_start(&child,
                        (const char *[]){arguments[PROGRAM], "stats", "--by", "job", "--json",
                                         mountpoint, NULL},
                        false) < 0 ||
            child_wait(&child, FOREVER_NS) != 0 || lseek(child.output_fd, 0, SEEK_SET) < 0)
                return;
        report = json_loadfd(child.output_fd, 0, NULL);
        totals->answered |= report != NULL;
        json_array_foreach (json_object_get(report, "rows"), i, row) {
                const char *name = json_string_value(json_object_get(row, "name"));

                if (!name || strcmp(name, arguments[JOB]) != 0)
                        continue;
                totals->hit_bytes += count_at(row, "hit_bytes");
                totals->miss_bytes += count_at(row, "miss_bytes");
                totals->open_hits += count_at(row, "open_hits");
                totals->open_misses += count_at(row, "open_misses");
                totals->open_partials += count_at(row, "open_partials");
                totals->passthrough_bytes += count_at(row, "passthrough_bytes");
        }
}

static int summarize(char **arguments, const struct mount_table *table, bool even_if_idle)
{
        struct totals totals = {0};

        for (size_t i = 0; i < table->count; i++) {
                const struct mount_entry *entry = &table->entries[i];
                bool is_new = may_serve_job(table, entry);

                /* A bind mount shows the same daemon again. */
                for (size_t j = 0; j < i && is_new; j++)
                        is_new = table->entries[j].device != entry->device ||
                                 !may_serve_job(table, &table->entries[j]);
                if (is_new)
                        add_mount(arguments, entry->mountpoint, &totals);
        }
        if (totals.open_hits || totals.open_partials || totals.open_misses ||
            (totals.answered && even_if_idle))
                printf("opens: %s hit, %s partial, %s missed; read: %s%s from the cache, %s from "
                       "the source\n",
                       units_count(totals.open_hits).text, units_count(totals.open_partials).text,
                       units_count(totals.open_misses).text,
                       totals.passthrough_bytes ? "about " : "",
                       units_size(totals.hit_bytes + totals.passthrough_bytes).text,
                       units_size(totals.miss_bytes).text);
        return 0;
}

static int act(char **arguments)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        int error;

        if (strcmp(arguments[ACTION], "preload") == 0)
                return preload(arguments);
        error = mount_table_read(&table);
        if (error < 0)
                return error;
        if (strcmp(arguments[ACTION], "release") == 0)
                return release(arguments, &table);
        /* A step such as "srun hostname" must not cost a line for each node. */
        if (strcmp(arguments[ACTION], "step summary") == 0)
                return summarize(arguments, &table, false);
        return strcmp(arguments[ACTION], "summary") == 0 ? summarize(arguments, &table, true)
                                                         : -EINVAL;
}

int main(int count, char **arguments)
{
        int error;

        if (count != ARGUMENT_COUNT) {
                fputs("only the Slurm plugin of the same version runs this program\n", stderr);
                return 2;
        }
        /* What was printed must not be lost if time runs out. */
        setvbuf(stdout, NULL, _IOLBF, 0);
        error = become_user(strtoul(arguments[UID], NULL, 10), strtoul(arguments[GID], NULL, 10));
        if (error == 0)
                error = act(arguments);
        if (error < 0)
                fprintf(stderr, "%s\n", error_text(error));
        return error < 0;
}
