#include "base/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/pool.h"

/* The kernel's own default ceiling. */
#define WANTED_DESCRIPTORS ((rlim_t)1 << 20)

struct descriptor_set {
        size_t size;
        bool holds[];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct descriptor_set *unclaimed;

static int note_unclaimed(size_t fd)
{
        size_t old_size = unclaimed ? unclaimed->size : 0;

        if (fd >= old_size) {
                size_t size = 2 * (fd + 1);
                struct descriptor_set *grown =
                        realloc(unclaimed, sizeof(*grown) + size * sizeof(bool));

                if (!grown)
                        return -ENOMEM;
                memset(grown->holds + old_size, 0, (size - old_size) * sizeof(bool));
                grown->size = size;
                unclaimed = grown;
        }
        unclaimed->holds[fd] = true;
        return 0;
}

static int note_listed(DIR *folder)
{
        for (;;) {
                const struct dirent *entry;
                int fd;

                errno = 0;
                entry = readdir(folder);
                if (!entry)
                        return -errno;
                fd = (int)strtol(entry->d_name, NULL, 10);
                /* One with close-on-exec cannot have come through exec. */
                if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && note_unclaimed(fd) < 0)
                        return -ENOMEM;
        }
}

int descriptors_inherit(void)
{
        AUTO_LOCK(&mutex);
        DIR *folder = opendir("/proc/self/fd");
        int error;

        if (!folder)
                return -errno;
        free(take_pointer(&unclaimed));
        error = note_listed(folder);
        closedir(folder);
        return error;
}

bool descriptors_claim(int fd)
{
        AUTO_LOCK(&mutex);

        if (!unclaimed || fd < 0 || (size_t)fd >= unclaimed->size || !unclaimed->holds[fd])
                return false;
        unclaimed->holds[fd] = false;
        return true;
}

static void *close_all(void *argument)
{
        struct descriptor_set *set = argument;

        for (size_t fd = 0; fd < set->size; fd++)
                if (set->holds[fd])
                        close((int)fd);
        free(set);
        return NULL;
}

void descriptors_close_unclaimed(void)
{
        AUTO_LOCK(&mutex);
        struct descriptor_set *set = take_pointer(&unclaimed);
        int error = set ? thread_start(NULL, "close-unclaimed", close_all, set) : 0;

        if (error) {
                /* Closing them here could block for ever. The next worker tries again. */
                log_warning("unused descriptors stay open: %s", error_text(error));
                free(set);
        }
}

unsigned descriptors_limit(void)
{
        struct rlimit limit;

        if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
                return _POSIX_OPEN_MAX;
        return MIN(limit.rlim_cur, INT_MAX);
}

void descriptors_raise_limit(void)
{
        const struct rlimit wanted = {WANTED_DESCRIPTORS, WANTED_DESCRIPTORS};
        struct rlimit limit;

        if (getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
            (limit.rlim_max < WANTED_DESCRIPTORS && setrlimit(RLIMIT_NOFILE, &wanted) == 0))
                return;
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
}
