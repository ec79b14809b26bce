/* The thread that writes one disk's database. It works in rounds: each takes the whole queue and
 * commits it as one transaction. So a wait is for the end of the first round that begins after it.
 */
#include <errno.h>

#include "base/cleanup.h"
#include "volume.h"

#define MAX_QUEUED_JOBS 16384
#define JOBS_WORTH_A_ROUND 2048
#define GATHER_NS (50 * MILLISECOND_NS)
/* An idle round notices a removed file or a recovered disk. */
#define IDLE_NS SECOND_NS

struct round {
        struct catalog_job *jobs;
        bool syncs;
        bool is_last;
};

static struct round begin_round(struct volume *volume)
{
        int64_t idle_until_ns = clock_monotonic_ns() + IDLE_NS;
        AUTO_LOCK(&volume->mutex);

        while (!volume->hurried && !volume->closing)
                if (!clock_condition_wait(&volume->work_came, &volume->mutex,
                                          volume->first_job ? volume->commit_at_ns : idle_until_ns))
                        break;
        struct round round = {.jobs = volume->first_job,
                              .syncs = volume->sync_wanted || volume->closing,
                              .is_last = volume->closing && !volume->first_job};
        volume->ended = round.is_last;
        volume->first_job = NULL;
        volume->queued_count = 0;
        volume->hurried = false;
        volume->sync_wanted = false;
        volume->rounds_begun++;
        return round;
}

static void end_round(struct volume *volume, int result)
{
        AUTO_LOCK(&volume->mutex);

        volume->rounds_ended++;
        if (result < 0) {
                volume->failed_round = volume->rounds_ended;
                volume->failed_round_error = result;
        }
        pthread_cond_broadcast(&volume->progressed);
}

static int commit_jobs(struct volume *volume, struct round *round)
{
        int result = database_script(volume->database, "BEGIN IMMEDIATE");

        for (struct catalog_job *job = round->jobs; job && result >= 0; job = job->next) {
                round->syncs = round->syncs || job->durable;
                result = job->run(job, volume->database);
        }
        if (result >= 0)
                result = database_script(volume->database, "COMMIT");
        /* After some errors SQLite has rolled back by itself, and this one fails harmlessly. */
        if (result < 0)
                database_script(volume->database, "ROLLBACK");
        return result;
}

static int run_round(struct volume *volume, struct round *round)
{
        int result = volume_prepare(volume);

        if (result == 0 && round->jobs)
                result = commit_jobs(volume, round);
        if (result == 0 && round->syncs)
                result = database_sync(volume->database);
        if (result == -EUCLEAN)
                volume_report_damage(volume);
        while (round->jobs) {
                struct catalog_job *job = round->jobs;

                round->jobs = job->next;
                job->done(job, result);
        }
        volume_tidy(volume, round->is_last);
        /* A new connection starts from what is really on the disk, in no transaction. */
        if (result == -EIO || result == -ENOMEM || round->is_last)
                volume_close(volume);
        return result;
}

void *writer_run(void *argument)
{
        struct volume *volume = argument;
        struct round round;

        do {
                round = begin_round(volume);
                end_round(volume, run_round(volume, &round));
        } while (!round.is_last);
        return NULL;
}

int catalog_submit(struct catalog *catalog, unsigned disk, struct catalog_job *job)
{
        struct volume *volume = &catalog->volumes[disk];
        AUTO_LOCK(&volume->mutex);

        if (volume->ended)
                return -ENODEV;
        if (volume->queued_count >= MAX_QUEUED_JOBS)
                return -EAGAIN;
        job->next = NULL;
        if (volume->first_job) {
                volume->last_job->next = job;
        } else {
                volume->first_job = job;
                volume->commit_at_ns = clock_monotonic_ns() + GATHER_NS;
        }
        volume->last_job = job;
        if (++volume->queued_count == JOBS_WORTH_A_ROUND)
                volume->hurried = true;
        if (volume->queued_count == 1 || volume->hurried)
                pthread_cond_signal(&volume->work_came);
        return 0;
}

int catalog_wait(struct catalog *catalog, unsigned disk, enum catalog_level level,
                 int64_t deadline_ns)
{
        struct volume *volume = &catalog->volumes[disk];
        AUTO_LOCK(&volume->mutex);
        uint64_t ended_before = volume->rounds_ended;
        uint64_t awaited = volume->rounds_begun + 1;

        volume->hurried = true;
        volume->sync_wanted = volume->sync_wanted || level == CATALOG_DURABLE;
        pthread_cond_signal(&volume->work_came);
        while (volume->rounds_ended < awaited) {
                int64_t now_ns = clock_monotonic_ns();

                if (now_ns >= deadline_ns)
                        return -ETIMEDOUT;
                bool in_time = clock_condition_wait(&volume->progressed, &volume->mutex,
                                                    MIN(deadline_ns, now_ns + IDLE_NS));
                if (!in_time && store_disk_state(volume->store, disk) == DISK_FAILED)
                        return -ENODEV;
        }
        return volume->failed_round > ended_before ? volume->failed_round_error : 0;
}
