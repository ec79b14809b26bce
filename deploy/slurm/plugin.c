/* The SPANK plugin behind --emberfs-preload.
 *
 * P1: every hook returns success, since a failure drains the node or ends the job.
 * P2: whatever can block (the user database, a daemon, the source) happens in the agent, which is
 *     killed at a deadline.
 * P3: root does not interpret the option's value. It is one argument of the agent's, which reads
 *     it only once it is the job's user. */
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "child.h"
#include "notes.h"

SPANK_PLUGIN(emberfs, 1)

#define PATHS_VARIABLE "EMBERFS_PRELOAD"
#define FOLDER_VARIABLE "EMBERFS_FOLDER"
#define MAX_PATHS_BYTES 16384

/* The arguments in plugstack.conf. */
enum setting {
        PRELOAD_TIMEOUT,
        END_TIMEOUT,
        LEASE,
        AGENT,
        PROGRAM,
        SETTING_COUNT
};

static const struct {
        const char *prefix;
        const char *fallback;
        bool is_time;
} setting_rows[SETTING_COUNT] = {
        [PRELOAD_TIMEOUT] = {"preload_timeout=", "10m", true},
        [END_TIMEOUT] = {"end_timeout=", "20s", true},
        [LEASE] = {"lease=", "14d", true},
        [AGENT] = {"agent=", EMBERFS_AGENT, false},
        [PROGRAM] = {"emberfs=", EMBERFS_PROGRAM, false},
};

/* Slurm calls a process's hooks one at a time. */
static char asked_paths[MAX_PATHS_BYTES];
static uint32_t ended_tasks;

struct job {
        uint32_t id;
        uid_t uid;
        gid_t gid;
        const char *settings[SETTING_COUNT];
};

static bool settings_apply(const char **settings, const char *argument)
{
        for (enum setting i = 0; i < SETTING_COUNT; i++) {
                size_t length = strlen(setting_rows[i].prefix);
                int64_t time_ns = 0;

                if (strncmp(argument, setting_rows[i].prefix, length) != 0)
                        continue;
                if (setting_rows[i].is_time && (units_parse_time(argument + length, &time_ns) < 0 ||
                                                time_ns < SECOND_NS || time_ns > FOREVER_NS / 2))
                        return false;
                settings[i] = argument + length;
                return true;
        }
        return false;
}

static bool job_read(spank_t spank, int count, char **arguments, struct job *job)
{
        for (enum setting i = 0; i < SETTING_COUNT; i++)
                job->settings[i] = setting_rows[i].fallback;
        for (int i = 0; i < count; i++)
                if (!settings_apply(job->settings, arguments[i]) && !spank_remote(spank))
                        slurm_error("emberfs: ignoring '%s' in plugstack.conf; give a known "
                                    "setting, such as preload_timeout=10m",
                                    arguments[i]);
        return spank_get_item(spank, S_JOB_ID, &job->id) == ESPANK_SUCCESS &&
               spank_get_item(spank, S_JOB_UID, &job->uid) == ESPANK_SUCCESS &&
               spank_get_item(spank, S_JOB_GID, &job->gid) == ESPANK_SUCCESS;
}

static const char *variable(const char *name)
{
        const char *value = getenv(name);

        return value ? value : "";
}

/* Gives the agent's lines, and one more if it did not end well. */
static void run_agent(const struct job *job, const char *action, enum setting timeout,
                      char lines[TEXT_BYTES])
{
        AUTO_CHILD struct child agent = CHILD_NONE;
        char id[16], uid[16], gid[16], errors[TEXT_BYTES];
        int64_t timeout_ns = 0;

        snprintf(id, sizeof(id), "%" PRIu32, job->id);
        snprintf(uid, sizeof(uid), "%u", job->uid);
        snprintf(gid, sizeof(gid), "%u", job->gid);
        units_parse_time(job->settings[timeout], &timeout_ns);

        int64_t deadline_ns = clock_monotonic_ns() + timeout_ns;
        int outcome = child_start(&agent,
                                  (const char *[]){job->settings[AGENT], action, uid, gid, id,
                                                   job->settings[PROGRAM], job->settings[LEASE],
                                                   variable("SPANK_" FOLDER_VARIABLE),
                                                   variable("SPANK_" PATHS_VARIABLE), NULL},
                                  true);
        if (outcome == 0)
                outcome = child_wait(&agent, deadline_ns);
        text_read(agent.output_fd, lines);

        size_t used = strlen(lines);
        if (outcome == -ETIMEDOUT)
                snprintf(lines + used, TEXT_BYTES - used,
                         "%s failed: not done within %s%s; check the source, or raise that limit\n",
                         action, setting_rows[timeout].prefix, job->settings[timeout]);
        else if (outcome != 0)
                snprintf(lines + used, TEXT_BYTES - used, "%s failed (%d): %.512s\n", action,
                         outcome,
                         outcome < 0 ? error_text(outcome)
                                     : text_last_line(agent.errors_fd, errors));
}

/* In a step this reaches the job's standard error, and elsewhere slurmd's log. */
static void show(const struct job *job, char *lines)
{
        char node[TEXT_BYTES], *rest = NULL;

        notes_read(job->id, NOTE_NODE, node);
        for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
                slurm_spank_log("emberfs: job %" PRIu32 " on %s: %s", job->id, node,
                                text_tame(line));
}

static int take_option(int value, const char *paths, int remote)
{
        size_t used = strlen(asked_paths);

        if (remote || !paths)
                return ESPANK_SUCCESS;
        if (used + strlen(paths) + sizeof(",") > sizeof(asked_paths))
                slurm_error("--emberfs-preload: ignoring paths beyond %d bytes; name a folder "
                            "above them",
                            MAX_PATHS_BYTES);
        else
                snprintf(asked_paths + used, sizeof(asked_paths) - used, "%s%s", used ? "," : "",
                         paths);
        return ESPANK_SUCCESS;
}

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
        static struct spank_option option = {
                .name = "emberfs-preload",
                .arginfo = "PATH[,PATH...]",
                .usage = "Cache and pin these trees on each node before the job starts",
                .has_arg = 1,
                .cb = take_option,
        };

        spank_option_register(spank, &option);
        return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char **arguments)
{
        char folder[PATH_MAX];

        if (!asked_paths[0])
                return ESPANK_SUCCESS;
        if (getcwd(folder, sizeof(folder)))
                spank_job_control_setenv(spank, FOLDER_VARIABLE, folder, 1);
        if (spank_job_control_setenv(spank, PATHS_VARIABLE, asked_paths, 1) != ESPANK_SUCCESS)
                slurm_error("--emberfs-preload: Slurm did not take the paths; the job starts cold");
        return ESPANK_SUCCESS;
}

int slurm_spank_job_prolog(spank_t spank, int count, char **arguments)
{
        char lines[TEXT_BYTES];
        struct job job;

        if (!job_read(spank, count, arguments, &job))
                return ESPANK_SUCCESS;
        /* A job that is requeued keeps its id, and its epilog may have been lost. */
        notes_forget(job.id);
        if (!getenv("SPANK_" PATHS_VARIABLE))
                return ESPANK_SUCCESS;

        int error = notes_write(job.id, NOTE_NODE, variable("SLURMD_NODENAME"));
        if (error < 0)
                slurm_error("emberfs: cannot write in /run: %s; the job will get no summary",
                            error_text(error));
        run_agent(&job, "preload", PRELOAD_TIMEOUT, lines);
        if (lines[0])
                notes_write(job.id, NOTE_FAILURES, lines);
        show(&job, lines);
        return ESPANK_SUCCESS;
}

/* False for a job that asked for nothing, and for the step that has no output. */
static bool step_read(spank_t spank, int count, char **arguments, struct job *job, bool *is_script)
{
        char node[TEXT_BYTES];
        uint32_t step = 0;

        if (spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS)
                return false;
        *is_script = step == SLURM_BATCH_SCRIPT;
        return step != SLURM_EXTERN_CONT && job_read(spank, count, arguments, job) &&
               notes_read(job->id, NOTE_NODE, node);
}

int slurm_spank_task_post_fork(spank_t spank, int count, char **arguments)
{
        char lines[TEXT_BYTES];
        struct job job;
        bool is_script;

        if (!step_read(spank, count, arguments, &job, &is_script))
                return ESPANK_SUCCESS;
        if (is_script)
                notes_write(job.id, NOTE_SCRIPT, "");
        if (notes_take(job.id, NOTE_FAILURES, lines))
                show(&job, lines);
        return ESPANK_SUCCESS;
}

/* The last hook in which the step's output is still open. */
int slurm_spank_task_exit(spank_t spank, int count, char **arguments)
{
        char lines[TEXT_BYTES], earlier[TEXT_BYTES];
        uint32_t tasks = 0;
        struct job job;
        bool is_script;

        spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks);
        if (++ended_tasks < tasks || !step_read(spank, count, arguments, &job, &is_script) ||
            (!is_script && notes_read(job.id, NOTE_SCRIPT, earlier)))
                return ESPANK_SUCCESS;
        run_agent(&job, is_script ? "summary" : "step summary", END_TIMEOUT, lines);
        notes_read(job.id, NOTE_SUMMARY, earlier);
        if (strcmp(lines, earlier) != 0) {
                notes_write(job.id, NOTE_SUMMARY, lines);
                show(&job, lines);
        }
        return ESPANK_SUCCESS;
}

int slurm_spank_job_epilog(spank_t spank, int count, char **arguments)
{
        char lines[TEXT_BYTES];
        struct job job;

        if (job_read(spank, count, arguments, &job) &&
            (getenv("SPANK_" PATHS_VARIABLE) || notes_read(job.id, NOTE_NODE, lines))) {
                run_agent(&job, "release", END_TIMEOUT, lines);
                show(&job, lines);
                notes_forget(job.id);
        }
        return ESPANK_SUCCESS;
}
