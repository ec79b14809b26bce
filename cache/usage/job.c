#include "job.h"

#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macros.h"

#define MAX_ID_DIGITS 20
#define POD_UID_BYTES 36
#define STATIC_POD_UID_BYTES 32
/* A process can make its environment as large as its memory. */
#define MAX_SEARCHED_BYTES (256 * KIB)

static bool take_slurm_id(const char *text, const char *endings, struct job *job)
{
        size_t length = strspn(text, "0123456789");

        if (length == 0 || length > MAX_ID_DIGITS || !strchr(endings, text[length]))
                return false;
        (void)snprintf(job->name, sizeof(job->name), "%.*s", (int)length, text);
        return true;
}

/* /slurm/uid_1000/job_7/step_0 in version 1, /system.slice/slurmstepd.scope/job_7/step_0 in 2. */
bool job_from_slurm_cgroup(const char *line, struct job *job)
{
        const char *slurm = strstr(line, "slurm");
        const char *part = slurm ? strstr(slurm, "/job_") : NULL;

        return part && take_slurm_id(part + strlen("/job_"), "/\n", job);
}

/* /kubepods/burstable/podUID/ or /kubepods-burstable-podUID.slice/, where systemd has "_" for "-".
 * Seen from another pod's cgroup namespace, what comes before is only "/..". */
bool job_from_pod_cgroup(const char *line, struct job *job)
{
        for (const char *at = line; (at = strstr(at, "pod"));) {
                bool begins_word = at > line && strchr("/-", at[-1]);

                at += strlen("pod");
                size_t length = strspn(at, "0123456789abcdef-_");
                if (!begins_word || (length != POD_UID_BYTES && length != STATIC_POD_UID_BYTES))
                        continue;
                (void)snprintf(job->name, sizeof(job->name), "%.*s", (int)length, at);
                for (char *dash = job->name; (dash = strchr(dash, '_'));)
                        *dash = '-';
                return true;
        }
        return false;
}

static bool from_variable(const char *variable, struct job *job)
{
        static const char prefix[] = "SLURM_JOB_ID=";

        return strncmp(variable, prefix, strlen(prefix)) == 0 &&
               take_slurm_id(variable + strlen(prefix), "", job);
}

/* Leaves a NUL after what it has read. Returns the length, which is 0 after any failure. */
static size_t read_about(pid_t tid, const char *name, char text[MAX_SEARCHED_BYTES])
{
        char path[64];

        (void)snprintf(path, sizeof(path), "/proc/%d/%s", (int)tid, name);
        FILE *file = fopen(path, "re");
        size_t length = file ? fread(text, 1, MAX_SEARCHED_BYTES - 1, file) : 0;
        if (file)
                (void)fclose(file);
        text[length] = '\0';
        return length;
}

struct job job_of_thread(pid_t tid)
{
        AUTO_FREE char *text = malloc(MAX_SEARCHED_BYTES);
        struct job job = {0};

        if (!text)
                return job;
        read_about(tid, "cgroup", text);
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
                if (job_from_slurm_cgroup(line, &job))
                        return job;
                job_from_pod_cgroup(line, &job);
        }

        /* Slurm may itself run in a pod, and then its job says more. */
        size_t length = read_about(tid, "environ", text);
        for (size_t at = 0; at < length && !from_variable(text + at, &job);)
                at += strlen(text + at) + 1;
        return job;
}
