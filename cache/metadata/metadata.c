#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "request.h"

#define MEMORY_BYTES (48 * MIB)
#define MAX_TRIES 4
/* Callers add valid_ns to a time, which FOREVER_NS would overflow. */
#define MAX_VALID_NS (SECOND_NS * 24 * 60 * 60)
/* While recording under `always`, the folders above are fetched again only this often. Those
 * records give no answer. */
#define RECORDING_TRUST_NS (10 * SECOND_NS)

int metadata_create(const struct settings *settings, struct source *source, struct catalog *catalog,
                    struct metadata **created)
{
        struct metadata *metadata = calloc(1, sizeof(*metadata));

        if (!metadata)
                return -ENOMEM;
        metadata->revalidate_ns = settings->revalidate_ns;
        metadata->source = source;
        metadata->names = names_create(catalog);
        pthread_mutex_init(&metadata->lock, NULL);
        memory_init(&metadata->memory, MEMORY_BYTES);
        opacity_init(&metadata->opacity, settings->source);
        /* find and its like ask at each start. After a write of their own, they want the news. */
        if (capacity_init(&metadata->capacity, source, settings->read_only ? SECOND_NS : 0) < 0 ||
            !metadata->names) {
                metadata_destroy(metadata);
                return -ENOMEM;
        }
        *created = metadata;
        return 0;
}

void metadata_flush(struct metadata *metadata)
{
        names_wait(metadata->names);
}

void metadata_destroy(struct metadata *metadata)
{
        if (!metadata)
                return;
        capacity_clear(&metadata->capacity);
        opacity_clear(&metadata->opacity);
        names_destroy(metadata->names);
        memory_clear(&metadata->memory);
        vouchers_clear(metadata);
        pthread_mutex_destroy(&metadata->lock);
        free(metadata);
}

void metadata_set_trust(struct metadata *metadata, metadata_trust_function *trust, void *context)
{
        metadata->trust = trust;
        metadata->trust_context = context;
}

/* The one place that knows a path's mode. It also holds for the folders above, on the way there. */
static int64_t trust_of(const struct metadata *metadata, const char *path)
{
        return metadata->trust ? metadata->trust(metadata->trust_context, path, false)
                               : metadata->revalidate_ns;
}

bool metadata_trusts(struct metadata *metadata, const char *path)
{
        return trust_of(metadata, path) > 0;
}

static void restart(struct request *request)
{
        request->ticket = changes_ticket(&request->metadata->changes);
        request->renewals = request->metadata->renewals;
        request->now_ns = clock_wall_ns();
        request->valid_ns = MIN(request->trust_ns, MAX_VALID_NS);
        request->public_name = false;
        request->fetched = false;
}

static struct request start(struct metadata *metadata, struct caller *caller, const char *path)
{
        struct request request = {metadata, caller, path, .trust_ns = trust_of(metadata, path)};

        restart(&request);
        return request;
}

/* The arguments of any call; each uses its own. */
struct question {
        int mask;
        const char *name;
        void *buffer;
        size_t size;
        struct attributes *attributes;
        struct listing *listing;
        struct stat *status;
        const struct version *version;
        struct voucher *voucher;
        bool may_defer;
};

typedef ssize_t answer_function(struct request *request, const struct question *question);

/* Never gives START_OVER. */
static ssize_t from_records(struct request *request, answer_function *answer,
                            const struct question *question)
{
        for (unsigned tries = 0; request->trust_ns > 0 && tries < MAX_TRIES; tries++) {
                ssize_t result = answer(request, question);

                if (result != START_OVER)
                        return result;
                restart(request);
        }
        return ASK_SOURCE;
}

static void mark_trusted(const struct request *request, struct attributes *attributes)
{
        attributes->valid_ns = request->valid_ns;
        attributes->public_name = request->public_name;
        attributes->trusted = true;
}

static bool is_worth_deferring(struct request *request, const struct record *record)
{
        return distance_is_long(&request->metadata->xattr_distance) && S_ISREG(record->head.mode) &&
               permission_decide(record, request->caller, R_OK) == PERMISSION_NEEDS_GUARD;
}

static ssize_t answer_access(struct request *request, const struct question *question)
{
        AUTO_RECORD struct record *record = NULL;
        struct attributes *attributes = question->attributes;
        int result = walk_resolve(request, attributes, &record);

        if (result == 0 && question->may_defer && is_worth_deferring(request, record)) {
                *attributes = (struct attributes){0};
                record_status(record, &attributes->status);
                return METADATA_DEFERRED;
        }
        if (result == 0 && question->mask != F_OK)
                result = facts_permit(request, request->path, &record, question->mask);
        if (result == 0 && attributes) {
                record_status(record, &attributes->status);
                mark_trusted(request, attributes);
        }
        if (result == 0 && question->voucher)
                *question->voucher = vouchers_issue(request, record);
        return result;
}

static ssize_t answer_open(struct request *request, const struct question *question)
{
        if (!vouchers_redeem(request, question->voucher, question->version,
                             &question->attributes->status))
                return answer_access(request, question);

        AUTO_RECORD struct record *folder = NULL;
        int result = walk_folders(request, &folder);

        if (result == 0)
                mark_trusted(request, question->attributes);
        return result;
}

static ssize_t answer_list(struct request *request, const struct question *question)
{
        return walk_list(request, question->listing, question->status);
}

static ssize_t answer_link(struct request *request, const struct question *question)
{
        AUTO_RECORD struct record *record = NULL;
        int result = walk_resolve(request, false, &record);
        struct fact link;

        if (result == 0)
                result = facts_link(request, &record, &link);
        if (result != 0)
                return result;
        if (link.length > question->size)
                return -ENAMETOOLONG;
        memcpy(question->buffer, link.value, link.length);
        return 0;
}

static ssize_t answer_xattr(struct request *request, const struct question *question)
{
        AUTO_RECORD struct record *record = NULL;
        int result = walk_resolve(request, false, &record);

        if (result < 0)
                return result;
        return question->name ? xattrs_get(request, &record, question->name, question->buffer,
                                           question->size)
                              : xattrs_list(request, &record, question->buffer, question->size);
}

/* Fetches all that this caller could ask of the path, its listing aside. Refusals are answers
 * too, and other errors leave a gap that a later call fills. */
static ssize_t complete(struct request *request, const struct question *question)
{
        AUTO_RECORD struct record *record = NULL;
        int result = walk_resolve(request, false, &record);
        struct fact link;

        if (result < 0)
                return result;
        mode_t mode = record->head.mode;
        if (facts_guard(request, request->path, &record) == START_OVER ||
            xattrs_record(request, &record) == START_OVER)
                return START_OVER;
        if (S_ISLNK(mode))
                return facts_link(request, &record, &link);
        if (S_ISDIR(mode) && facts_permit(request, request->path, &record, X_OK) == START_OVER)
                return START_OVER;
        return facts_permit(request, request->path, &record, R_OK);
}

static void record_all(const struct request *asked, unsigned flags)
{
        struct request request = *asked;

        if (!(flags & METADATA_RECORD))
                return;
        request.trust_ns = MAX(request.trust_ns, RECORDING_TRUST_NS);
        restart(&request);
        from_records(&request, complete, NULL);
}

/* Whether the answer must come from the source, and must also be recorded. */
static bool renews(const struct request *request, unsigned flags)
{
        return flags & (request->trust_ns > 0 ? METADATA_FRESH : METADATA_RECORD);
}

/* Asks the source, and records the answer if it can. A contradiction spends the ticket, so that
 * takes a second call. */
static int renew(struct request *request, struct listing *listing, bool *kept)
{
        int result = START_OVER;

        for (unsigned tries = 0; result == START_OVER && tries < MAX_TRIES; tries++) {
                AUTO_RECORD struct record *record = NULL;

                restart(request);
                result = listing ? direct_list(request, listing, &request->status)
                                 : direct_stat(request);
                if (result < 0)
                        return result;
                result = walk_keep(request, &record);
                request->metadata->renewals++;
                *kept = result == 0 && !record->outdated;
                if (result == 0 && listing) {
                        record_replace(&record, record_of_listing(&request->status, listing,
                                                                  request->now_ns));
                        AUTO_RECORD struct record *old =
                                kept_get(request, request->path, NAME_LISTING);
                        kept_put(request, request->path, &record, old);
                }
                if (!*kept && changes_ticket(&request->metadata->changes) != request->ticket)
                        result = START_OVER;
        }
        return 0;
}

/* The kernel looks up each folder on the way to a trusted tree, and that must not need the source
 * either. Returns false unless the path is such a folder. */
static bool pass_through(const struct request *asked, struct attributes *attributes)
{
        struct metadata *metadata = asked->metadata;
        struct request request = *asked;

        if (!metadata->trust || asked->trust_ns == FOREVER_NS)
                return false;
        request.trust_ns = metadata->trust(metadata->trust_context, request.path, true);
        if (request.trust_ns <= asked->trust_ns)
                return false;
        restart(&request);
        if (from_records(&request, answer_access, &(struct question){.attributes = attributes}) !=
            0)
                return false;
        attributes->trusted = false; /* Its listing is not. */
        return S_ISDIR(attributes->status.st_mode);
}

int metadata_stat(struct metadata *metadata, struct caller *caller, const char *path,
                  unsigned flags, struct attributes *attributes)
{
        struct request request = start(metadata, caller, path);
        bool kept = false;
        int result;

        if (flags == 0 && pass_through(&request, attributes))
                return 0;
        if (renews(&request, flags))
                result = renew(&request, NULL, &kept);
        else
                result = (int)from_records(&request, answer_access,
                                           &(struct question){.attributes = attributes});
        if (result == ASK_SOURCE || (result == 0 && renews(&request, flags))) {
                result = direct_stat(&request);
                if (result == 0) {
                        direct_attributes(&request, attributes);
                        attributes->trusted = kept && request.trust_ns > 0;
                }
        }
        if (result == 0)
                record_all(&request, flags);
        return result;
}

static int check_access(struct request *request, answer_function *answer,
                        const struct question *question)
{
        struct attributes *attributes = question->attributes;
        int mask = question->mask;
        int result =
                mask & ~(R_OK | X_OK) ? ASK_SOURCE : (int)from_records(request, answer, question);

        if (result != ASK_SOURCE)
                return result;
        result = 0;
        if (mask != F_OK)
                result = (int)direct_result(
                        request,
                        source_access(request->metadata->source, request->caller,
                                      (struct source_target){.path = request->path}, mask));
        if (result == 0 && (attributes || mask == F_OK))
                result = direct_stat(request);
        if (result == 0 && attributes)
                direct_attributes(request, attributes);
        return result;
}

int metadata_access(struct metadata *metadata, struct caller *caller, const char *path, int mask,
                    struct attributes *attributes)
{
        struct request request = start(metadata, caller, path);

        return check_access(&request, answer_access,
                            &(struct question){.mask = mask, .attributes = attributes});
}

int metadata_open(struct metadata *metadata, struct caller *caller, const char *path,
                  const struct version *version, struct voucher *voucher, bool may_defer,
                  struct attributes *attributes)
{
        struct request request = start(metadata, caller, path);

        return check_access(&request, answer_open,
                            &(struct question){.mask = R_OK,
                                               .attributes = attributes,
                                               .version = version,
                                               .voucher = voucher,
                                               .may_defer = may_defer});
}

int metadata_list(struct metadata *metadata, struct caller *caller, const char *path,
                  unsigned flags, struct listing *listing, struct stat *status)
{
        struct request request = start(metadata, caller, path);
        const struct question question = {.listing = listing, .status = &request.status};
        bool kept;
        int result = renews(&request, flags) ? renew(&request, listing, &kept)
                                             : (int)from_records(&request, answer_list, &question);

        if (result == ASK_SOURCE)
                result = direct_list(&request, listing, &request.status);
        if (result < 0) {
                listing_clear(listing);
                return result;
        }
        if (status)
                *status = request.status;
        record_all(&request, flags);
        return 0;
}

int metadata_readlink(struct metadata *metadata, struct caller *caller, const char *path,
                      unsigned flags, char *text, size_t size)
{
        struct request request = start(metadata, caller, path);
        bool kept;
        int result = renews(&request, flags) ? renew(&request, NULL, &kept) : 0;

        if (result < 0)
                return result;
        result = flags & METADATA_FRESH
                         ? ASK_SOURCE
                         : (int)from_records(&request, answer_link,
                                             &(struct question){.buffer = text, .size = size});
        if (result == ASK_SOURCE)
                result = (int)direct_result(
                        &request, source_readlink(metadata->source, caller, path, text, size));
        if (result >= 0)
                record_all(&request, flags);
        return result;
}

/* Lists the names where name is NULL. */
static ssize_t read_xattr(struct request request, const char *name, void *buffer, size_t size)
{
        const struct source_target target = {.path = request.path};
        struct source *source = request.metadata->source;
        ssize_t result =
                from_records(&request, answer_xattr,
                             &(struct question){.name = name, .buffer = buffer, .size = size});

        if (result != ASK_SOURCE)
                return result;
        return direct_result(
                &request, name ? source_getxattr(source, request.caller, target, name, buffer, size)
                               : source_listxattr(source, request.caller, target, buffer, size));
}

ssize_t metadata_getxattr(struct metadata *metadata, struct caller *caller, const char *path,
                          const char *name, void *value, size_t size)
{
        return read_xattr(start(metadata, caller, path), name, value, size);
}

ssize_t metadata_listxattr(struct metadata *metadata, struct caller *caller, const char *path,
                           char *names, size_t size)
{
        return read_xattr(start(metadata, caller, path), NULL, names, size);
}

bool metadata_is_recorded(struct metadata *metadata, struct caller *caller, const char *path)
{
        struct request request = start(metadata, caller, path);
        AUTO_RECORD struct record *record =
                request.trust_ns > 0 ? kept_get(&request, path, NAME_SELF) : NULL;

        return record && time_left_ns(request.trust_ns, record->head.recorded_ns, request.now_ns);
}

int metadata_statfs(struct metadata *metadata, struct statvfs *status)
{
        capacity_read(&metadata->capacity, status);
        return 0;
}

void metadata_forget(struct metadata *metadata, const char *path, bool tree)
{
        kept_forget(metadata, path, tree ? METADATA_TREE : METADATA_NAME);
}
