/* Any bytes as a rule file. What is accepted must print as a file that means the same. */
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "policy/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static const struct rule_subject subjects[] = {
        {.path = "/"},
        {"/llm/a/train.h5", 500, 100, 501, 2 * MIB, 0, 3600 * SECOND_NS},
        {"/aaaa/\xc3\xa9\xff/aaaaaaaa", UINT32_MAX, 1, 0, UINT64_MAX, INT64_MIN, INT64_MAX},
};

static void require(bool holds)
{
        if (!holds)
                abort();
}

static void check_message(void *context, const char *text)
{
        require(*text && !strchr(text, '\n'));
}

/* The rule file, and then all that the set says about each subject. */
static char *describe(const struct rule_set *set, size_t *file_bytes)
{
        char *text = NULL;
        size_t length;
        FILE *out = open_memstream(&text, &length);

        require(out);
        rule_set_export(set, out);
        *file_bytes = (size_t)ftell(out);
        for (const struct rule_subject *at = subjects; at < subjects + ARRAY_LENGTH(subjects);
             at++) {
                fprintf(out, "%u %d %jd", rule_set_decide(set, at).rule_id,
                        rule_set_needs_projid(set, at),
                        (intmax_t)rule_set_revalidate_passage(set, at->path, 1));
                for (unsigned i = 0; i < rule_set_count(set); i++)
                        rule_explain(rule_set_rule(set, i), at, out);
        }
        require(fclose(out) == 0);
        return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
        const struct rule_warnings warnings = {.warn = check_message};
        struct rule_set *set = NULL, *again = NULL;
        struct failure failure = {0};
        size_t file_bytes;

        if (rule_set_import(NULL, (const char *)bytes, length, false, &warnings, &set, &failure)) {
                check_message(NULL, failure.text);
                return 0;
        }
        AUTO_FREE char *before = describe(set, &file_bytes);
        require(rule_set_import(NULL, before, file_bytes, false, NULL, &again, NULL) == 0);
        AUTO_FREE char *after = describe(again, &file_bytes);
        require(strcmp(before, after) == 0);
        rule_set_release(set);
        rule_set_release(again);
        return 0;
}
