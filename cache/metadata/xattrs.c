/* X1: an answer is shared between callers only where the kernel's rule for its namespace is known
 *     and the record can apply it. Any other answer, and any refusal, is its asker's alone. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "request.h"

enum audience {
        AUDIENCE_ANYONE,  /* who can reach the file */
        AUDIENCE_READERS, /* of the file */
        AUDIENCE_ASKER,
};

static bool starts_with(const char *name, const char *prefix)
{
        return strncmp(name, prefix, strlen(prefix)) == 0;
}

static enum audience audience_of(const struct record *record, const char *name)
{
        if (permission_is_opaque(record))
                return AUDIENCE_ASKER;
        if (starts_with(name, "security.") || strcmp(name, XATTR_POSIX_ACL) == 0 ||
            strcmp(name, "system.posix_acl_default") == 0)
                return AUDIENCE_ANYONE;
        if (starts_with(name, "user.") && name[strlen("user.")] &&
            (S_ISREG(record->head.mode) || S_ISDIR(record->head.mode)))
                return AUDIENCE_READERS;
        return AUDIENCE_ASKER;
}

static ssize_t deliver(const struct fact *fact, void *value, size_t size)
{
        if (fact->result < 0)
                return fact->result;
        if (size && size < fact->length)
                return -ERANGE;
        if (size && fact->length)
                memcpy(value, fact->value, fact->length);
        return (ssize_t)fact->length;
}

/* NFS leaves "user." names out of the list for those who may not read the file. */
static bool find_list(const struct request *request, const struct record *record,
                      enum audience audience, struct fact *list)
{
        bool any = audience == AUDIENCE_ANYONE ||
                   (audience == AUDIENCE_READERS && permission_for_everyone(record, R_OK));

        for (size_t position = 0; record_next_fact(record, &position, list);)
                if (list->kind == FACT_XATTR_LIST &&
                    (list->asker.words[0] == request->caller->uid ||
                     (any && list->result != -EACCES && list->result != -EPERM)))
                        return true;
        return false;
}

/* Returns the error for a name that the recorded list rules out, or 0. */
static int absent_by_list(const struct request *request, const struct record *record,
                          enum audience audience, const char *name)
{
        struct fact list;

        /* Other namespaces have names that are never listed. */
        if ((audience == AUDIENCE_ASKER && !starts_with(name, "security.")) ||
            !find_list(request, record, audience, &list))
                return 0;
        if (list.result == -EOPNOTSUPP && !starts_with(name, "system."))
                return -EOPNOTSUPP;
        return list.result == 0 && !S_ISLNK(record->head.mode) && !facts_lists_xattr(&list, name)
                       ? -ENODATA
                       : 0;
}

ssize_t xattrs_get(struct request *request, struct record **record, const char *name, void *value,
                   size_t size)
{
        struct fact fact = {FACT_XATTR, .name = name};
        AUTO_FREE char *buffer = NULL;
        int result = facts_guard(request, request->path, record);

        if (result < 0)
                return result;

        enum audience audience = audience_of(*record, name);
        if (audience == AUDIENCE_READERS)
                result = facts_permit(request, request->path, record, R_OK);
        if (result == 0)
                result = absent_by_list(request, *record, audience, name);
        if (result < 0)
                return result;
        if (audience != AUDIENCE_ASKER && record_find_fact(*record, &fact))
                return deliver(&fact, value, size);
        if (permission_asker(request->caller, &fact.asker) < 0)
                return ASK_SOURCE;
        if (record_find_fact(*record, &fact))
                return deliver(&fact, value, size);

        result = facts_fetch_xattr(request, request->path, &fact, &buffer);
        if (result < 0)
                return result;
        if (audience != AUDIENCE_ASKER && fact.result != -EACCES && fact.result != -EPERM)
                fact.asker = (struct asker){0};
        result = facts_learn(request, request->path, record, &fact);
        return result < 0 ? result : deliver(&fact, value, size);
}

static ssize_t deliver_unprivileged(const struct fact *list, char *names, size_t size)
{
        size_t length = 0;

        if (list->result < 0)
                return list->result;
        for (size_t at = 0, bytes; at < list->length; at += bytes) {
                const char *name = (const char *)list->value + at;

                bytes = strnlen(name, list->length - at) + 1;
                if (at + bytes > list->length || starts_with(name, "trusted."))
                        continue;
                if (size && length + bytes > size)
                        return -ERANGE;
                if (size)
                        memcpy(names + length, name, bytes);
                length += bytes;
        }
        return (ssize_t)length;
}

ssize_t xattrs_list(struct request *request, struct record **record, char *names, size_t size)
{
        int result = facts_guard(request, request->path, record);
        struct fact list;

        if (result < 0)
                return result;
        /* Only root's own list has the "trusted." names. */
        if (request->caller->uid != 0 && find_list(request, *record, AUDIENCE_READERS, &list) &&
            list.asker.words[0] != request->caller->uid)
                return deliver_unprivileged(&list, names, size);
        result = facts_xattr_list(request, request->path, record, &list);
        return result < 0 ? result : deliver(&list, names, size);
}

int xattrs_record(struct request *request, struct record **record)
{
        struct fact list;
        int result = facts_xattr_list(request, request->path, record, &list);

        if (result < 0)
                return result;

        /* The list points into this record, which fetching a value replaces. */
        AUTO_RECORD struct record *holder __attribute__((unused)) = record_ref(*record);
        for (size_t at = 0, bytes; at < list.length; at += bytes) {
                const char *name = (const char *)list.value + at;

                bytes = strnlen(name, list.length - at) + 1;
                if (at + bytes <= list.length &&
                    xattrs_get(request, record, name, NULL, 0) == START_OVER)
                        return START_OVER;
        }
        return 0;
}
