/* What a rule is made of. An expression is a row of conditions, cut into alternatives. */
#pragma once

#include <stdatomic.h>

#include "policy/rules.h"

#define REVALIDATE_UNSET (-1)
#define GLOB_KEYS (RULE_KEY_FNAME | RULE_KEY_PATH)

struct value {
        uint64_t number; /* an id, bytes or nanoseconds */
        const char *pattern;
};

struct condition {
        enum rule_key key;
        char relation; /* '=', '<' or '>' */
        bool ends_alternative;
        const struct value *values;
        unsigned value_count;
};

struct rule {
        atomic_uint references;
        struct condition *conditions;
        unsigned condition_count;
        struct value *values; /* of all conditions */
        unsigned value_count;
        char *patterns; /* of all values */
        unsigned keys;
        struct treatment treatment;
        int64_t revalidate_ns;
        char *line;
        size_t expression_bytes; /* of the line */
};

/* A place in the line that is being read. */
struct scanner {
        const char *line;
        const char *at;
        const struct rule_warnings *warnings;
        struct failure *failure;
};

/* Both name the column of the scanner's place. The first returns -EINVAL. */
int scanner_refuse(const struct scanner *scanner, const char *format, ...) PRINTF_LIKE(2, 3);
void scanner_warn(const struct scanner *scanner, const char *format, ...) PRINTF_LIKE(2, 3);
/* Returns the character after the blanks. */
char scanner_skip_blanks(struct scanner *scanner);
/* Copies the word at the scanner's place in lower case, cut to fit, and returns its length. */
#define WORD_BYTES 32
size_t scanner_peek_word(const struct scanner *scanner, char word[WORD_BYTES]);
/* Refuses control characters and what is not UTF-8. */
int scanner_check_text(struct scanner scanner);

int expression_parse(struct scanner *scanner, struct rule *rule);
/* The action and its options, to the end of the line. */
int action_parse(struct scanner *scanner, struct rule *rule);
void action_print(const struct rule *rule, FILE *out);

const char *key_name(enum rule_key key);
/* Exactly, in the largest unit that divides it. */
void print_size(uint64_t size_bytes, FILE *out);
void print_time(uint64_t time_ns, FILE *out);
void print_condition(const struct condition *condition, FILE *out);
void print_expression(const struct rule *rule, FILE *out);

enum verdict {
        VERDICT_NO,
        VERDICT_UNKNOWN,
        VERDICT_YES
};

/* Of the subject, looks only at the keys that are known. */
enum verdict rule_judge(const struct rule *rule, const struct rule_subject *subject,
                        unsigned known_keys);
/* For a rule that has only path conditions. */
bool rule_leads_through(const struct rule *rule, const char *folder);
