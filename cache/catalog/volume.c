/* The life of one disk's database file.
 *
 * V1: the file is replaced only while no connection has it open.
 * V2: from a report of damage or a discard until the file is replaced, queries fail. */
#include "volume.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "policy/ledger.h"

#define APPLICATION_ID 0x454d4243 /* "EMBC" */
#define WRITER_CACHE_KIB 4096
#define RETRY_NS SECOND_NS
#define MIN_WAL_BYTES (256 * KIB)
#define USUAL_WAL_BYTES (16 * MIB)
#define MAX_WAL_BYTES (64 * MIB) /* The next worker reads it all before it serves. */
#define WAL_SHARE_OF_CACHE 64
#define WAL_SHARE_OF_CATALOG 8
/* A catalog may take half the cache, or this much of a tiny one. */
#define MIN_ALLOWED_BYTES (4 * MIB)
/* A damaged file is kept for inspection only if it is no real part of the cache. */
#define KEPT_SHARE 50
#define WAL_NAME STORE_CATALOG_NAME "-wal"
#define DAMAGED_NAME STORE_CATALOG_NAME ".damaged"

static const struct database_format format = {.application_id = APPLICATION_ID,
                                              .version = CATALOG_FORMAT};

static int folder_fd(const struct volume *volume)
{
        return store_folder_fd(volume->store, volume->disk);
}

static const char *folder_path(const struct volume *volume)
{
        struct disk_usage usage;

        store_disk_usage(volume->store, volume->disk, &usage);
        return usage.path;
}

void volume_path(const struct volume *volume, char path[VOLUME_PATH_BYTES])
{
        snprintf(path, VOLUME_PATH_BYTES, "/proc/self/fd/%d/" STORE_CATALOG_NAME,
                 folder_fd(volume));
}

uint64_t volume_bit(const struct volume *volume)
{
        _Static_assert(SETTINGS_MAX_DISKS <= 64, "a disk needs a bit");

        return UINT64_C(1) << volume->disk;
}

static uint64_t allocated_bytes(const struct volume *volume, const char *name)
{
        struct stat status;

        return fstatat(folder_fd(volume), name, &status, 0) < 0 ? 0 : status.st_blocks * S_BLKSIZE;
}

/* Returns whether the file is known to be missing or empty; else *inode is set, if it can be. */
static bool is_missing(const struct volume *volume, ino_t *inode)
{
        struct stat status;

        if (fstatat(folder_fd(volume), STORE_CATALOG_NAME, &status, 0) < 0)
                return errno == ENOENT;
        *inode = status.st_ino;
        return status.st_size == 0;
}

void volume_report_damage(struct volume *volume)
{
        AUTO_LOCK(&volume->mutex);
        volume->damaged = true;
        volume->hurried = true;
        pthread_cond_signal(&volume->work_came);
}

void volume_close(struct volume *volume)
{
        readers_close(volume);
        database_close(take_pointer(&volume->database));
        volume->applied_schema_count = 0;
}

static void set_aside(const struct volume *volume)
{
        int fd = folder_fd(volume);
        uint64_t allowed_bytes = store_ceiling_bytes(volume->store, volume->disk) / KEPT_SHARE;

        if (allocated_bytes(volume, STORE_CATALOG_NAME) <= allowed_bytes)
                renameat(fd, STORE_CATALOG_NAME, fd, DAMAGED_NAME);
}

static int remove_if_condemned(struct volume *volume)
{
        pthread_mutex_lock(&volume->mutex);
        bool damaged = volume->damaged;
        bool condemned = damaged || volume->discarded;
        pthread_mutex_unlock(&volume->mutex);
        if (!condemned)
                return 0;

        volume_close(volume);
        if (damaged)
                set_aside(volume);
        int result = store_remove_catalog(folder_fd(volume));
        if (result < 0)
                return result;
        /* A power cut must not bring back what was given up. */
        fsync(folder_fd(volume));
        if (damaged) {
                counter_add(volume->counters, COUNTER_DAMAGED_CATALOGS, 1);
                log_warning("the catalog in %s is damaged or missing; starting a new one, so its "
                            "files will be fetched again",
                            folder_path(volume));
        }
        volume->was_opened = false;
        volume->retry_at_ns = 0;
        volume->losses++;

        AUTO_LOCK(&volume->mutex);
        volume->damaged = false;
        volume->discarded = false;
        volume->counters->discarded_catalogs &= ~volume_bit(volume);
        return 0;
}

static bool has_vanished(const struct volume *volume)
{
        ino_t inode = volume->inode;
        bool expected = volume->was_opened ||
                        (volume->losses == 0 && store_was_used(volume->store, volume->disk));

        if (!expected)
                return false;
        return is_missing(volume, &inode) || (volume->database && inode != volume->inode);
}

static int open_database(struct volume *volume)
{
        char path[VOLUME_PATH_BYTES];

        if (clock_monotonic_ns() < volume->retry_at_ns)
                return -ENODEV;
        volume_path(volume, path);
        int result = database_open(path, &format, WRITER_CACHE_KIB, &volume->database);
        if (result == 0) {
                volume->was_opened = true;
                is_missing(volume, &volume->inode);
        }
        AUTO_LOCK(&volume->mutex);
        volume->open_error = result;
        return result;
}

static const char *next_schema(struct volume *volume)
{
        AUTO_LOCK(&volume->mutex);

        if (volume->applied_schema_count < volume->schema_count)
                return volume->schemas[volume->applied_schema_count];
        volume->readable = true;
        return NULL;
}

static int apply_schemas(struct volume *volume)
{
        for (const char *schema; (schema = next_schema(volume)); volume->applied_schema_count++) {
                int result = database_script(volume->database, schema);

                if (result < 0) /* Tables that a schema does not fit are damaged. */
                        return result == -EINVAL ? -EUCLEAN : result;
        }
        return 0;
}

static int try_to_prepare(struct volume *volume)
{
        if (has_vanished(volume))
                volume_report_damage(volume);
        int result = remove_if_condemned(volume);
        if (result == 0 && !volume->database)
                result = open_database(volume);
        return result < 0 ? result : apply_schemas(volume);
}

int volume_prepare(struct volume *volume)
{
        if (store_disk_state(volume->store, volume->disk) == DISK_FAILED || folder_fd(volume) < 0) {
                /* The disk may take a removal all the same, and an unmount forgets the discard. */
                if ((volume->counters->discarded_catalogs & volume_bit(volume)) &&
                    folder_fd(volume) >= 0 && !store_is_stalled(volume->store, volume->disk))
                        (void)remove_if_condemned(volume);
                volume_close(volume);
                return -ENODEV;
        }
        int result = try_to_prepare(volume);
        if (result == -EUCLEAN) {
                volume_report_damage(volume);
                result = try_to_prepare(volume);
        }
        if (result == 0 || result == -ENODEV)
                return result;
        log_debug("no catalog in %s for now: %s", folder_path(volume), error_text(result));
        volume_close(volume);
        volume->retry_at_ns = clock_monotonic_ns() + RETRY_NS;
        return -ENODEV;
}

/* A checkpoint writes a page once, however often it has changed. Changes spread more thinly over a
 * large catalog, so that needs a longer WAL for the same saving. */
static uint64_t wal_limit_bytes(uint64_t ceiling_bytes, uint64_t catalog_bytes)
{
        uint64_t useful_bytes =
                MIN(MAX(catalog_bytes / WAL_SHARE_OF_CATALOG, USUAL_WAL_BYTES), MAX_WAL_BYTES);

        return MIN(MAX(ceiling_bytes / WAL_SHARE_OF_CACHE, MIN_WAL_BYTES), useful_bytes);
}

void volume_tidy(struct volume *volume, bool closing)
{
        if (!volume->database)
                return;
        uint64_t ceiling_bytes = store_ceiling_bytes(volume->store, volume->disk);
        uint64_t limit_bytes =
                wal_limit_bytes(ceiling_bytes, allocated_bytes(volume, STORE_CATALOG_NAME));

        if ((closing || database_wal_bytes(volume->database) >= limit_bytes) &&
            database_checkpoint(volume->database) == -EUCLEAN)
                volume_report_damage(volume);

        uint64_t bytes = allocated_bytes(volume, STORE_CATALOG_NAME);
        store_set_catalog_bytes(volume->store, volume->disk,
                                allocated_bytes(volume, LEDGER_NAME) + bytes +
                                        allocated_bytes(volume, WAL_NAME) +
                                        allocated_bytes(volume, DAMAGED_NAME));
        /* Reclaim frees only file data, so names alone could outgrow the limit. */
        if (ceiling_bytes > 0 && bytes > MAX(ceiling_bytes / 2, MIN_ALLOWED_BYTES)) {
                log_warning("the catalog in %s has outgrown half of --size and starts anew; raise "
                            "--size to keep it",
                            folder_path(volume));
                AUTO_LOCK(&volume->mutex);
                volume->discarded = true;
                volume->hurried = true;
        }
}
