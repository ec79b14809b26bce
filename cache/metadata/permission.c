#include "permission.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>

#include "base/table.h"

#define ALL_RIGHTS (ACL_READ | ACL_WRITE | ACL_EXECUTE)

struct rule {
        unsigned tag;
        unsigned rights;
        uint32_t id;
};

/* A file without an ACL has the rules that its mode stands for. Returns false after the last. */
static bool rule_at(const struct record *record, const struct fact *acl, size_t index,
                    struct rule *rule)
{
        static const unsigned plain_tags[] = {ACL_USER_OBJ, ACL_GROUP_OBJ, ACL_OTHER};
        struct posix_acl_xattr_entry entry;
        size_t offset = sizeof(struct posix_acl_xattr_header) + index * sizeof(entry);
        unsigned mode = record->head.mode;

        /* Linux ignores an ACL whose mask is empty. */
        if (acl->length == 0 || !(mode & S_IRWXG)) {
                if (index > 2)
                        return false;
                *rule = (struct rule){plain_tags[index], mode >> (6 - 3 * index) & ALL_RIGHTS, 0};
        } else {
                if (offset + sizeof(entry) > acl->length)
                        return false;
                memcpy(&entry, (const char *)acl->value + offset, sizeof(entry));
                *rule = (struct rule){le16toh(entry.e_tag), le16toh(entry.e_perm),
                                      le32toh(entry.e_id)};
        }
        if (rule->tag == ACL_GROUP_OBJ)
                rule->id = record->head.gid;
        /* The mode's group bits are the ACL's mask. */
        if (rule->tag & (ACL_USER | ACL_GROUP_OBJ | ACL_GROUP))
                rule->rights &= mode >> 3;
        return true;
}

static bool grants(unsigned rights, int mask)
{
        return (rights & (unsigned)mask) == (unsigned)mask;
}

static enum permission outcome(bool granted)
{
        return granted ? PERMISSION_GRANTED : PERMISSION_REFUSED;
}

static bool find_guard(const struct record *record, struct fact *guard)
{
        *guard = (struct fact){.kind = FACT_GUARD, .name = ""};
        return record_find_fact(record, guard);
}

static bool all_rules_grant(const struct record *record, const struct fact *acl, int mask)
{
        unsigned mode = record->head.mode;
        unsigned rights = mode & mode >> 3 & mode >> 6;
        struct rule rule;

        for (size_t i = 0; rule_at(record, acl, i, &rule); i++)
                rights &= rule.rights;
        return grants(rights, mask);
}

static enum permission decide_by_groups(const struct record *record, const struct fact *acl,
                                        struct caller *caller, int mask)
{
        bool others_may = grants(record->head.mode, mask);
        bool groups_matter = false;
        bool member = false;
        struct rule rule;

        for (size_t i = 0; rule_at(record, acl, i, &rule); i++) {
                if (!(rule.tag & (ACL_GROUP_OBJ | ACL_GROUP)))
                        continue;
                if (rule.id == caller->gid && grants(rule.rights, mask))
                        return PERMISSION_GRANTED;
                groups_matter |= grants(rule.rights, mask) != others_may;
        }
        if (!groups_matter)
                return outcome(others_may);
        if (caller_load_groups(caller) < 0)
                return PERMISSION_NEEDS_SOURCE;
        for (size_t i = 0; rule_at(record, acl, i, &rule); i++) {
                if (!(rule.tag & (ACL_GROUP_OBJ | ACL_GROUP)) ||
                    (rule.id != caller->gid && !caller_in_group(caller, rule.id)))
                        continue;
                if (grants(rule.rights, mask))
                        return PERMISSION_GRANTED;
                member = true;
        }
        return outcome(others_may && !member);
}

enum permission permission_decide(const struct record *record, struct caller *caller, int mask)
{
        struct fact guard;
        struct rule rule;

        if (!find_guard(record, &guard))
                return PERMISSION_NEEDS_GUARD;
        if (guard.result != GUARD_POSIX)
                return PERMISSION_NEEDS_SOURCE;
        if (all_rules_grant(record, &guard, mask))
                return PERMISSION_GRANTED;
        if (caller->uid == 0) /* The source may take root for anybody. */
                return PERMISSION_NEEDS_SOURCE;
        if (caller->uid == record->head.uid)
                return outcome(grants(record->head.mode >> 6, mask));
        for (size_t i = 0; rule_at(record, &guard, i, &rule); i++)
                if (rule.tag == ACL_USER && rule.id == caller->uid)
                        return outcome(grants(rule.rights, mask));
        return decide_by_groups(record, &guard, caller, mask);
}

bool permission_for_everyone(const struct record *record, int mask)
{
        struct fact guard;

        return find_guard(record, &guard) && guard.result == GUARD_POSIX &&
               all_rules_grant(record, &guard, mask);
}

bool permission_is_opaque(const struct record *record)
{
        struct fact guard;

        return !find_guard(record, &guard) || guard.result != GUARD_POSIX;
}

int permission_asker(struct caller *caller, struct asker *asker)
{
        int result = caller_load_groups(caller);

        if (result < 0)
                return result;
        /* The ids stand as they are; the low bit keeps root from looking like anyone. */
        asker->words[0] = (uint64_t)caller->uid << 32 | caller->gid;
        asker->words[1] = 1;
        if (caller->group_count)
                asker->words[1] |=
                        hash_bytes(caller->groups, caller->group_count * sizeof(gid_t), 0);
        return 0;
}
