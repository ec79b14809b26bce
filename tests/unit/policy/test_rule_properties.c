/* Random rules are written together with their verdict on one random file, worked out here and by
 * fnmatch(). The rule as typed and as printed must both give that verdict. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "../unit.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/path.h"
#include "policy/rules.h"

#define ROUNDS 2000
#define PICK(words) (words)[below(ARRAY_LENGTH(words))]

static unsigned short seed[3];

static unsigned below(size_t bound)
{
        return (unsigned)((size_t)nrand48(seed) % bound);
}

static bool write_glob(const struct rule_subject *subject, FILE *out)
{
        static const char *const parts[] = {"a", "b", "*a", "*b", "?", "[ab]", "[!a]", "\\ ", "*?"};
        static const char *const endings[] = {"", "*"};
        bool whole = below(2), holds = false;

        fputs(whole ? "path={" : "FileName ={", out);
        for (unsigned left = 1 + below(3); left > 0; left--) {
                char pattern[64];
                const char *first = PICK(parts), *second = PICK(parts);

                snprintf(pattern, sizeof(pattern), whole ? "/%s/%s%s" : "%s%s%s", first, second,
                         PICK(endings));
                fprintf(out, "%s ", pattern);
                holds |= fnmatch(pattern, whole ? subject->path : path_name(subject->path),
                                 FNM_PATHNAME) == 0;
        }
        fputc('}', out);
        return holds;
}

static bool write_comparison(const struct rule_subject *subject, FILE *out)
{
        const struct {
                const char *key, *relations, *unit;
                uint64_t factor, actual;
        } kinds[] = {
                {"uid", "=<>", "", 1, subject->uid},
                {"GID", "=<>", "", 1, subject->gid},
                {"projid", "=<>", "", 1, subject->projid},
                {"size", "=<>", "", MIB, subject->size_bytes},
                {"size", "=<>", "024k", 1000 * KIB, subject->size_bytes - 24 * KIB},
                {"mtime", "<>", "m", 60 * SECOND_NS, (uint64_t)subject->now_ns},
                {"mtime", "<>", "0", 10 * SECOND_NS, (uint64_t)subject->now_ns},
        };
        unsigned kind = below(ARRAY_LENGTH(kinds)), number = below(4);
        char relation = kinds[kind].relations[below(strlen(kinds[kind].relations))];
        uint64_t value = number * kinds[kind].factor, actual = kinds[kind].actual;

        fprintf(out, "%s%c{%u%s}", kinds[kind].key, relation, number, kinds[kind].unit);
        return relation == '='   ? actual == value
               : relation == '<' ? actual < value
                                 : actual > value;
}

static bool write_rule(const struct rule_subject *subject, FILE *out)
{
        bool any = false, all = true;

        for (unsigned left = 1 + below(5); left > 0; left--) {
                all &= below(3) ? write_comparison(subject, out) : write_glob(subject, out);
                if (left > 1 && below(2)) {
                        fputs(" & ", out);
                        continue;
                }
                fputs(left > 1 ? "," : " cache", out);
                any |= all;
                all = true;
        }
        fprintf(out, " --quota=%uk --expire %um --priority %d", 1 + below(4096), 1 + below(3000),
                (int)below(9) - 4);
        return any;
}

static struct treatment decide(const char *line, const struct rule_subject *subject,
                               char printed[RULE_MAX_BYTES])
{
        struct failure failure = {0};
        struct rule_set *set;
        int result = rule_set_import(NULL, line, strlen(line), false, NULL, &set, &failure);

        if (result < 0)
                ck_abort_msg("%s: %s", line, failure.text);
        struct treatment treatment = rule_set_decide(set, subject);
        snprintf(printed, RULE_MAX_BYTES, "%s", rule_line(rule_set_rule(set, 0)));
        rule_set_release(set);
        return treatment;
}

START_TEST(a_rule_means_the_same_as_typed_and_as_printed)
{
        static const char *const paths[] = {"/a/b", "/ab/ba", "/b/a b", "/a/a/a", "/aa", "/ /bab"};

        seed[0] = (unsigned short)_i;
        for (int round = 0; round < ROUNDS; round++) {
                struct rule_subject subject = {.path = PICK(paths)};
                char printed[RULE_MAX_BYTES], again[RULE_MAX_BYTES];
                AUTO_FREE char *typed = NULL;
                size_t length;
                FILE *out = open_memstream(&typed, &length);

                subject.uid = below(4);
                subject.gid = below(4);
                subject.projid = below(4);
                subject.size_bytes = (1 + below(3)) * MIB;
                subject.now_ns = 30 * SECOND_NS * below(5);
                bool expected = write_rule(&subject, out);
                fclose(out);
                struct treatment first = decide(typed, &subject, printed);
                struct treatment second = decide(printed, &subject, again);
                if (first.rule_id != expected || second.rule_id != expected ||
                    first.quota_bytes != second.quota_bytes || first.priority != second.priority ||
                    first.expire_ns != second.expire_ns || strcmp(printed, again) != 0)
                        ck_abort_msg("%s, printed as %s, on %s", typed, printed, subject.path);
        }
}
END_TEST

void unit_add_tests(TCase *tests)
{
        tcase_add_loop_test(tests, a_rule_means_the_same_as_typed_and_as_printed, 1, 5);
}
