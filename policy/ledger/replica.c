#include "replica.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cleanup.h"

#define WAL_NAME LEDGER_NAME "-wal"
#define CACHE_KIB 256
#define HEADER_BYTES 100
#define MAX_ASIDE 9

struct name {
        char text[64];
};

static struct name aside_name(unsigned number, const char *ending)
{
        struct name name;

        snprintf(name.text, sizeof(name.text), LEDGER_NAME ".damaged%u%s", number, ending);
        return name;
}

static bool is_aside(const struct replica *replica, unsigned number)
{
        return faccessat(replica->folder_fd, aside_name(number, "").text, F_OK, 0) == 0;
}

static int open_database(struct replica *replica)
{
        struct stat status;
        struct name path;

        snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d/" LEDGER_NAME, replica->folder_fd);
        int result = database_open(path.text, &ledger_format, CACHE_KIB, &replica->database);
        if (result == 0 && fstatat(replica->folder_fd, LEDGER_NAME, &status, 0) < 0)
                return -errno;
        if (result == 0)
                replica->inode = status.st_ino;
        return result < 0 ? result
                          : database_script(replica->database, "PRAGMA synchronous = FULL");
}

static int close_if_failed(struct replica *replica, int result)
{
        if (result < 0) {
                database_close(take_pointer(&replica->database));
                replica->state = (struct ledger_state){0};
        }
        return result;
}

int replica_open(struct replica *replica)
{
        struct stat status;

        if (fstatat(replica->folder_fd, LEDGER_NAME, &status, 0) < 0)
                return errno == ENOENT ? 0 : -errno;
        /* SQLite would take it for a new database, and the loss would go unnoticed. */
        if (status.st_size < HEADER_BYTES)
                return -EUCLEAN;
        int result = open_database(replica);
        if (result == 0)
                result = rows_check(replica->database, &replica->state);
        return close_if_failed(replica, result);
}

static void remove_files(const struct replica *replica)
{
        unlinkat(replica->folder_fd, LEDGER_NAME, 0);
        unlinkat(replica->folder_fd, WAL_NAME, 0);
}

/* The checkpoint syncs the new file, without which a synced WAL would be thrown away. */
static int create(struct replica *replica)
{
        int result = open_database(replica);

        if (result == 0)
                result = database_checkpoint(replica->database);
        if (result == 0 && fsync(replica->folder_fd) < 0)
                result = -errno;
        if (close_if_failed(replica, result) < 0)
                remove_files(replica);
        return result;
}

int replica_change(struct replica *replica, const struct ledger_state *state,
                   int (*write)(struct database *database, const void *context),
                   const void *context)
{
        int result = replica->error || replica->database ? replica->error : create(replica);

        if (result == 0 && replica_is_lost(replica))
                return -ENOENT;
        if (result < 0)
                return result;
        result = database_script(replica->database, "BEGIN IMMEDIATE");
        if (result == 0)
                result = write(replica->database, context);
        if (result == 0)
                result = rows_write_state(replica->database, state);
        if (result == 0)
                result = database_script(replica->database, "COMMIT");
        if (result == 0)
                replica->state = *state;
        else
                database_script(replica->database, "ROLLBACK");
        /* Only to keep the files small: a commit is durable without it. */
        database_checkpoint(replica->database);
        return result;
}

bool replica_is_lost(const struct replica *replica)
{
        struct stat status;

        if (!replica->database)
                return false;
        if (fstatat(replica->folder_fd, LEDGER_NAME, &status, 0) < 0)
                return errno == ENOENT;
        return status.st_ino != replica->inode;
}

int replica_restore(struct replica *replica)
{
        struct replica fresh = {.folder_fd = replica->folder_fd, .folder = replica->folder};
        int result = 0;

        if (faccessat(replica->folder_fd, LEDGER_NAME, F_OK, 0) == 0)
                result = replica_set_aside(replica);
        if (result < 0)
                return result;
        remove_files(replica);
        result = replica_change(&fresh, &replica->state, rows_copy, replica->database);
        if (close_if_failed(&fresh, result) < 0) {
                remove_files(replica);
                return result;
        }
        database_close(replica->database);
        *replica = fresh;
        return 0;
}

int replica_set_aside(const struct replica *replica)
{
        int fd = replica->folder_fd;
        unsigned number = 1;

        while (number < MAX_ASIDE && is_aside(replica, number))
                number++;
        if (renameat(fd, WAL_NAME, fd, aside_name(number, "-wal").text) < 0 && errno != ENOENT)
                return -errno;
        return renameat(fd, LEDGER_NAME, fd, aside_name(number, "").text) < 0 ? -errno : 0;
}

unsigned replica_count_aside(const struct replica *replica)
{
        unsigned count = 0;

        for (unsigned number = 1; number <= MAX_ASIDE; number++)
                count += is_aside(replica, number);
        return count;
}
