#include "notes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"

#define FOLDER "/run/emberfs-slurm"

struct note_path {
        char text[64];
};

static struct note_path path_of(uint32_t job, enum note note)
{
        static const char *const names[NOTE_COUNT] = {"node", "failures", "script", "summary"};
        struct note_path path;

        snprintf(path.text, sizeof(path.text), FOLDER "/%" PRIu32 ".%s", job, names[note]);
        return path;
}

int notes_write(uint32_t job, enum note note, const char *text)
{
        if (mkdir(FOLDER, 0700) < 0 && errno != EEXIST)
                return -errno;

        AUTO_CLOSE int fd =
                open(path_of(job, note).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        return fd < 0 || dprintf(fd, "%s", text) < 0 ? -errno : 0;
}

bool notes_read(uint32_t job, enum note note, char text[TEXT_BYTES])
{
        AUTO_CLOSE int fd = open(path_of(job, note).text, O_RDONLY | O_CLOEXEC);

        text[0] = '\0';
        if (fd >= 0)
                text_read(fd, text);
        return fd >= 0;
}

bool notes_take(uint32_t job, enum note note, char text[TEXT_BYTES])
{
        return notes_read(job, note, text) && unlink(path_of(job, note).text) == 0;
}

void notes_forget(uint32_t job)
{
        for (enum note note = 0; note < NOTE_COUNT; note++)
                unlink(path_of(job, note).text);
}
