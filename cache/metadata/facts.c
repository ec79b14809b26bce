#include <errno.h>
#include <linux/limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "request.h"

/* Most values fit this; the kernel clears a buffer of whatever size is asked for. */
#define USUAL_XATTR_BYTES 4096

static bool unsupported(ssize_t result)
{
        return result == -EOPNOTSUPP || result == -ENOSYS;
}

static bool refused(ssize_t result)
{
        return result == -EACCES || result == -EPERM;
}

int facts_fetch_xattr(struct request *request, const char *path, struct fact *fact, char **buffer)
{
        struct source_target target = {.path = path};
        struct source *source = request->metadata->source;
        int64_t started_ns = clock_monotonic_ns();
        ssize_t result = -ERANGE;

        for (size_t size = USUAL_XATTR_BYTES; size <= XATTR_SIZE_MAX && result == -ERANGE;
             size *= XATTR_SIZE_MAX / USUAL_XATTR_BYTES) {
                free(*buffer);
                *buffer = malloc(size);
                if (!*buffer)
                        return -ENOMEM;
                result = fact->kind == FACT_XATTR_LIST
                                 ? source_listxattr(source, request->caller, target, *buffer, size)
                                 : source_getxattr(source, request->caller, target, fact->name,
                                                   *buffer, size);
        }
        distance_note(&request->metadata->xattr_distance, started_ns);
        if (result < 0 && result != -ENODATA && !unsupported(result) && !refused(result))
                return result == -ENOENT || result == -E2BIG ? ASK_SOURCE : (int)result;
        fact->result = (int)MIN(result, 0);
        fact->value = *buffer;
        fact->length = (size_t)MAX(result, 0);
        return 0;
}

/* A fact is asked for by path, where another file may lie by now. That file's permission must
 * never open this one's cached data, so what can widen access is always checked. */
static bool needs_check(const struct request *request, const struct record *record,
                        const struct fact *fact)
{
        return (fact->kind == FACT_VERDICT && fact->result == 0 && request->caller->uid != 0) ||
               (fact->kind == FACT_GUARD && fact->length > 0) ||
               time_left_ns(SECOND_NS, record->head.recorded_ns, request->now_ns) == 0;
}

int facts_learn(struct request *request, const char *path, struct record **record,
                const struct fact *fact)
{
        if (needs_check(request, *record, fact)) {
                struct stat status;

                if (source_stat(request->metadata->source, request->caller,
                                (struct source_target){.path = path}, &status) < 0)
                        return ASK_SOURCE;
                if (contradiction_in_status(request, path, *record, &status))
                        return START_OVER;
        }
        return kept_add_fact(request, path, record, fact);
}

bool facts_lists_xattr(const struct fact *list, const char *name)
{
        const char *names = list->value;
        size_t bytes = strlen(name) + 1;

        for (size_t at = 0; at + bytes <= list->length;
             at += strnlen(names + at, list->length - at) + 1)
                if (memcmp(names + at, name, bytes) == 0)
                        return true;
        return false;
}

static struct fact own_list(const struct request *request)
{
        return (struct fact){FACT_XATTR_LIST, {{request->caller->uid, 1}}, .name = ""};
}

int facts_xattr_list(struct request *request, const char *path, struct record **record,
                     struct fact *list)
{
        AUTO_FREE char *buffer = NULL;

        *list = own_list(request);
        if (record_find_fact(*record, list))
                return 0;

        int result = facts_fetch_xattr(request, path, list, &buffer);
        if (result == 0)
                result = facts_learn(request, path, record, list);
        return result < 0 || record_find_fact(*record, list) ? result : ASK_SOURCE;
}

/* The list shows in one call that there is no ACL of any kind, which is the usual case. */
static int fetch_guard(struct request *request, const char *path, const struct record *record,
                       const struct fact *list, struct fact *guard, char **buffer)
{
        struct fact acl = {FACT_XATTR, .name = XATTR_POSIX_ACL};

        *guard = (struct fact){FACT_GUARD, .name = "", .result = GUARD_OPAQUE};
        if (refused(list->result) || facts_lists_xattr(list, "system.nfs4_acl") ||
            facts_lists_xattr(list, "system.cifs_acl") ||
            opacity_covers(&request->metadata->opacity, path))
                return 0;
        if (!S_ISLNK(record->head.mode) &&
            (list->result < 0 || facts_lists_xattr(list, acl.name))) {
                int result = facts_fetch_xattr(request, path, &acl, buffer);

                if (result < 0 || refused(acl.result))
                        return result;
        }
        guard->result = GUARD_POSIX;
        guard->value = acl.value;
        guard->length = acl.length;
        return 0;
}

int facts_guard(struct request *request, const char *path, struct record **record)
{
        struct fact guard = {FACT_GUARD, .name = ""};
        AUTO_FREE char *buffer = NULL;
        struct fact list;

        if (record_find_fact(*record, &guard))
                return 0;

        int result = facts_xattr_list(request, path, record, &list);
        if (result == 0)
                result = fetch_guard(request, path, *record, &list, &guard, &buffer);
        return result < 0 ? result : facts_learn(request, path, record, &guard);
}

int facts_guard_unkept(struct request *request, const char *path, struct record **record)
{
        struct fact list = own_list(request);
        AUTO_FREE char *names = NULL;
        AUTO_FREE char *acl = NULL;
        struct fact guard;
        int result = facts_fetch_xattr(request, path, &list, &names);

        if (result == 0)
                result = fetch_guard(request, path, *record, &list, &guard, &acl);
        if (result < 0)
                return result;
        record_replace(record, record_with_fact(*record, &guard));
        return *record ? 0 : -ENOMEM;
}

/* Fills in what such a verdict is found by. */
static int name_verdict(struct caller *caller, int mask, struct fact *fact)
{
        static const char *const names[] = {"0", "1", "2", "3", "4", "5", "6", "7"};

        *fact = (struct fact){FACT_VERDICT, .name = names[mask & (R_OK | W_OK | X_OK)]};
        return permission_asker(caller, &fact->asker);
}

static int verdict(struct request *request, const char *path, struct record **record, int mask)
{
        struct fact fact;

        if (name_verdict(request->caller, mask, &fact) < 0)
                return ASK_SOURCE;
        if (record_find_fact(*record, &fact))
                return fact.result;

        fact.result = source_access(request->metadata->source, request->caller,
                                    (struct source_target){.path = path}, mask);
        if (fact.result < 0 && !refused(fact.result))
                return fact.result == -ENOENT ? ASK_SOURCE : fact.result;

        /* With Kerberos a refusal may only mean that the ticket is missing or has expired. */
        if (fact.result < 0 && opacity_covers(&request->metadata->opacity, path))
                return fact.result;

        int result = facts_learn(request, path, record, &fact);
        return result < 0 ? result : fact.result;
}

int facts_permit(struct request *request, const char *path, struct record **record, int mask)
{
        enum permission permission = permission_decide(*record, request->caller, mask);

        if (permission == PERMISSION_NEEDS_GUARD) {
                int result = facts_guard(request, path, record);

                if (result < 0)
                        return result;
                permission = permission_decide(*record, request->caller, mask);
        }
        if (permission == PERMISSION_GRANTED)
                return 0;
        return permission == PERMISSION_REFUSED ? -EACCES : verdict(request, path, record, mask);
}

bool facts_known_to_permit(const struct record *record, struct caller *caller, int mask)
{
        enum permission permission = permission_decide(record, caller, mask);
        struct fact fact;

        if (permission != PERMISSION_NEEDS_SOURCE)
                return permission == PERMISSION_GRANTED;
        return name_verdict(caller, mask, &fact) >= 0 && record_find_fact(record, &fact) &&
               fact.result == 0;
}

int facts_link(struct request *request, struct record **record, struct fact *link)
{
        char text[PATH_MAX];

        *link = (struct fact){FACT_LINK, .name = ""};
        if (!S_ISLNK((*record)->head.mode))
                return -EINVAL;
        if (record_find_fact(*record, link))
                return 0;

        int result = source_readlink(request->metadata->source, request->caller, request->path,
                                     text, sizeof(text));
        if (result < 0)
                return (int)direct_result(request, result);
        link->value = text;
        link->length = strlen(text) + 1;
        result = facts_learn(request, request->path, record, link);
        link->value = NULL;
        return result < 0 || record_find_fact(*record, link) ? result : ASK_SOURCE;
}
