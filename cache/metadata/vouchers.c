/* Memory holds too few records for an epoch over millions of files, and asking the catalog would
 * nearly double the cost of an open. So a record is split three ways: the version, which the opener
 * has anyway; a shape, which is what many files have alike; and a voucher with the rest.
 *
 * U1: a voucher is good only while no change has touched its path, a folder above or its inode
 *     since before its record was read. So it never says what a record could not.
 * U2: a voucher only ever says yes. Refusals, and answers that need the source, come from records.
 * U3: a shape keeps its number, and never changes.
 * U4: a renewed record loses its verdicts, though nothing has changed. So every voucher ends when
 *     a renewal is asked for, and each when its path's time of trust becomes another. */
#include <string.h>

#include "base/cleanup.h"
#include "request.h"

#define MAX_SHAPE_FACTS_BYTES KIB
#define SHAPE_PROBES 16

static uint32_t digest_of(const struct request *request, const struct version *version,
                          uint64_t ticket)
{
        uint64_t seed =
                hash_number(hash_number(request->renewals) + (uint64_t)request->trust_ns) + ticket;

        return (uint32_t)hash_bytes(request->path, strlen(request->path),
                                    hash_bytes(version, sizeof(*version), seed));
}

static void describe(const struct record *shape, const struct voucher *voucher,
                     const struct version *version, struct stat *status)
{
        record_status(shape, status);
        status->st_ino = version->inode;
        status->st_size = (off_t)version->size_bytes;
        status->st_blocks = voucher->form / SHAPE_SLOTS;
        status->st_atim = clock_timespec(voucher->atime_ns);
        status->st_mtim = clock_timespec(version->mtime_ns);
        status->st_ctim = clock_timespec(version->ctime_ns);
}

/* All that decides access, and the attributes that a voucher lacks. May give NULL. */
static struct record *shape_of(const struct record *record)
{
        const struct record_head *head = &record->head;
        struct record *shape = record_of_file(&(struct stat){.st_rdev = head->device,
                                                             .st_mode = head->mode,
                                                             .st_uid = head->uid,
                                                             .st_gid = head->gid,
                                                             .st_nlink = head->links,
                                                             .st_blksize = head->block_bytes},
                                              0);
        struct fact fact;

        for (size_t position = 0; shape && record_next_fact(record, &position, &fact);) {
                if (fact.kind == FACT_GUARD || fact.kind == FACT_VERDICT)
                        record_replace(&shape, record_with_fact(shape, &fact));
                if (shape && shape->body_bytes > MAX_SHAPE_FACTS_BYTES)
                        record_replace(&shape, NULL);
        }
        return shape;
}

/* The shape's number, or 0 if there is no room for it. */
static uint32_t enter_shape(struct metadata *metadata, struct record *shape)
{
        struct name_row row = record_seal(shape);
        AUTO_LOCK(&metadata->lock);

        for (unsigned probe = 0; probe < SHAPE_PROBES; probe++) {
                uint32_t number =
                        1 + (uint32_t)((shape->head.checksum + probe) % (SHAPE_SLOTS - 1));
                struct record **slot = &metadata->shapes[number];

                if (!*slot)
                        *slot = record_ref(shape);
                if ((*slot)->body_bytes == shape->body_bytes &&
                    memcmp(&(*slot)->head, row.bytes, row.length) == 0)
                        return number;
        }
        return 0;
}

static bool fits_nanoseconds(struct timespec time)
{
        return time.tv_sec >= 0 && time.tv_sec < INT64_MAX / SECOND_NS;
}

static bool fits_voucher(const struct stat *status, int64_t recorded_seconds)
{
        return fits_nanoseconds(status->st_atim) && fits_nanoseconds(status->st_mtim) &&
               fits_nanoseconds(status->st_ctim) &&
               (uint64_t)status->st_blocks <= UINT32_MAX / SHAPE_SLOTS &&
               (uint64_t)recorded_seconds <= UINT32_MAX;
}

struct voucher vouchers_issue(struct request *request, const struct record *record)
{
        int64_t recorded_seconds = record->head.recorded_ns / SECOND_NS;
        struct stat status;

        record_status(record, &status);
        /* A folder's record can be outdated, and a look at another name drops a hard link's. */
        if (S_ISDIR(status.st_mode) || status.st_nlink > 1 ||
            !fits_voucher(&status, recorded_seconds))
                return (struct voucher){0};

        AUTO_RECORD struct record *shape = shape_of(record);
        uint32_t number = shape ? enter_shape(request->metadata, shape) : 0;
        struct version version = version_of(&status);

        return (struct voucher){.atime_ns = clock_timespec_ns(status.st_atim),
                                .recorded_seconds = (uint32_t)recorded_seconds,
                                .ticket = (uint32_t)request->ticket,
                                .digest = digest_of(request, &version, request->ticket),
                                .form = (uint32_t)status.st_blocks * SHAPE_SLOTS + number};
}

/* U1 */
static const struct record *good_shape(struct request *request, const struct voucher *voucher,
                                       const struct version *version)
{
        struct metadata *metadata = request->metadata;
        uint64_t ticket = request->ticket - (uint32_t)(request->ticket - voucher->ticket);

        if (voucher->digest != digest_of(request, version, ticket))
                return NULL;

        AUTO_LOCK(&metadata->lock);
        if (changes_overlap(&metadata->changes, ticket, request->path, version->inode) !=
            OVERLAP_NONE)
                return NULL;
        return metadata->shapes[voucher->form % SHAPE_SLOTS];
}

bool vouchers_redeem(struct request *request, const struct voucher *voucher,
                     const struct version *version, struct stat *status)
{
        const struct record *shape = good_shape(request, voucher, version);
        int64_t left_ns = time_left_ns(request->trust_ns, voucher->recorded_seconds * SECOND_NS,
                                       request->now_ns);

        if (!shape || left_ns == 0 || !facts_known_to_permit(shape, request->caller, R_OK))
                return false;
        request->valid_ns = MIN(request->valid_ns, left_ns);
        describe(shape, voucher, version, status);
        return true;
}

void vouchers_clear(struct metadata *metadata)
{
        for (size_t i = 0; i < SHAPE_SLOTS; i++)
                record_unref(metadata->shapes[i]);
}
