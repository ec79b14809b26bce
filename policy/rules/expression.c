/* expression = condition { ("&" | ",") condition } { PCC option }
 * condition  = key ("=" | "<" | ">") "{" value { blank value } "}" */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "glob.h"
#include "rule.h"

#define NUMBER_BYTES 64
#define DIGITS "0123456789"

/* Each reads one value, with the scanner at its start. */
typedef int value_reader(const struct scanner *scanner, const char *text, struct value *value);

static int read_id(const struct scanner *scanner, const char *text, struct value *value)
{
        value->number = strtoull(text, NULL, 10);
        if (text[strspn(text, DIGITS)] || value->number > UINT32_MAX)
                return scanner_refuse(scanner, "not an id; write numbers from 0 to 4294967295 with "
                                               "spaces between them, like {500 501}");
        return 0;
}

static int read_size(const struct scanner *scanner, const char *text, struct value *value)
{
        char with_unit[NUMBER_BYTES + 1];
        bool bare = !text[strspn(text, DIGITS ".")];

        snprintf(with_unit, sizeof(with_unit), "%s%s", text, bare ? "M" : "");
        if (strlen(text) >= NUMBER_BYTES || units_parse_size(with_unit, &value->number) < 0)
                return scanner_refuse(scanner, "not a size under 8E; write one like 64K or 1.5G");
        if (bare && value->number > 0)
                scanner_warn(scanner, "a bare size is MiB, as in PCC; write %sM, or %sB for bytes",
                             text, text);
        return 0;
}

static int read_age(const struct scanner *scanner, const char *text, struct value *value)
{
        int64_t age_ns;

        if (units_parse_time(text, &age_ns) < 0)
                return scanner_refuse(scanner, "not an age under 292y; write one like 10m or 30d");
        value->number = (uint64_t)age_ns;
        return 0;
}

static int read_glob(const struct scanner *scanner, const char *text, struct value *value)
{
        bool has_comma = false;

        for (const char *at = text; *at; at = glob_element_end(at)) {
                if (!glob_element_end(at))
                        return scanner_refuse(scanner, "a [ has no ]; close it, or write \\[");
                if (strncmp(at, "[[:", 3) == 0 || strncmp(at, "[![:", 4) == 0)
                        return scanner_refuse(scanner,
                                              "sets have no names; write a range like [0-9]");
                has_comma |= *at == ',';
        }
        if (has_comma)
                scanner_warn(scanner, "the comma is part of this pattern; put spaces between "
                                      "patterns, or write \\, if it is meant");
        value->pattern = text;
        return 0;
}

static int read_name(const struct scanner *scanner, const char *text, struct value *value)
{
        if (strchr(text, '/'))
                return scanner_refuse(scanner, "a base name has no slash; use path={...}");
        return read_glob(scanner, text, value);
}

static int read_path(const struct scanner *scanner, const char *text, struct value *value)
{
        if (text[0] != '/' && strncmp(text, "**", 2) != 0)
                return scanner_refuse(scanner, "a path starts at the mount's root; begin with /, "
                                               "and write a space in a name as \\ and a space");
        if (text[1] && text[strlen(text) - 1] == '/')
                return scanner_refuse(scanner, "no path ends in a slash; add ** for the tree");
        if (strstr(text, "//") || strstr(text, "/./") || strstr(text, "/../"))
                return scanner_refuse(scanner, "no path has an empty part, . or ..; leave it out");
        return read_glob(scanner, text, value);
}

static const struct key {
        const char *name;
        enum rule_key key;
        const char *relations;
        value_reader *read;
        const char *example;
} keys[] = {
        {"uid", RULE_KEY_UID, "=<>", read_id, "={1000}"},
        {"gid", RULE_KEY_GID, "=<>", read_id, "={100}"},
        {"projid", RULE_KEY_PROJID, "=<>", read_id, "={500 501}"},
        {"size", RULE_KEY_SIZE, "=<>", read_size, ">{1M}"},
        {"mtime", RULE_KEY_MTIME, "<>", read_age, ">{10m}"},
        {"fname", RULE_KEY_FNAME, "=", read_name, "={*.h5}"},
        {"filename", RULE_KEY_FNAME, "=", read_name, "={*.h5}"},
        {"path", RULE_KEY_PATH, "=", read_path, "={/train/**}"},
};

const char *key_name(enum rule_key key)
{
        const struct key *row = keys;

        while (row->key != key)
                row++;
        return row->name;
}

static const struct key *parse_key(struct scanner *scanner)
{
        char word[WORD_BYTES];
        struct suggestion suggestion = {.typed = word};
        size_t length = scanner_peek_word(scanner, word);

        for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
                if (strcmp(word, keys[i].name) == 0) {
                        scanner->at += length;
                        return &keys[i];
                }
                suggestion_offer(&suggestion, keys[i].name);
        }
        if (suggestion.nearest)
                scanner_refuse(scanner, "unknown key '%s'; did you mean %s?", word,
                               suggestion.nearest);
        else
                scanner_refuse(scanner, "expected a key: uid, gid, projid, size, mtime, fname or "
                                        "path, as in path={/train/**}");
        return NULL;
}

static int parse_value(struct scanner *scanner, const struct key *key, struct rule *rule)
{
        /* A value's copy lies where the value does in the line, so there is always room. */
        char *text = rule->patterns + (scanner->at - scanner->line);
        const char *end = scanner->at;

        while (*end && !strchr(" \t{}", *end))
                end += end[0] == '\\' && end[1] ? 2 : 1;
        if (!*end || *end == '{') {
                scanner->at = end;
                return scanner_refuse(scanner, "expected } to end the values of %s", key->name);
        }
        memcpy(text, scanner->at, (size_t)(end - scanner->at));
        int result = key->read(scanner, text, &rule->values[rule->value_count++]);
        scanner->at = end;
        return result;
}

static int parse_values(struct scanner *scanner, const struct key *key, struct condition *condition,
                        struct rule *rule)
{
        condition->values = rule->values + rule->value_count;
        for (; scanner_skip_blanks(scanner) != '}'; condition->value_count++) {
                const struct scanner start = *scanner;
                int result = parse_value(scanner, key, rule);

                if (result < 0)
                        return result;
                if (condition->value_count > 0 && condition->relation != '=')
                        return scanner_refuse(&start, "%c takes one value; leave this one out",
                                              condition->relation);
        }
        if (condition->value_count == 0)
                return scanner_refuse(scanner, "the braces are empty; write %s%s", key->name,
                                      key->example);
        scanner->at++;
        return 0;
}

static int parse_condition(struct scanner *scanner, struct rule *rule)
{
        scanner_skip_blanks(scanner);
        const struct key *key = parse_key(scanner);
        if (!key)
                return -EINVAL;
        char relation = scanner_skip_blanks(scanner);
        if (!relation || !strchr(key->relations, relation))
                return scanner_refuse(scanner, "%s takes %s\"%s\"; write it like %s%s", key->name,
                                      key->relations[1] ? "one of " : "", key->relations, key->name,
                                      key->example);
        scanner->at++;
        if (scanner_skip_blanks(scanner) != '{')
                return scanner_refuse(scanner, "expected {; values stand in braces, like %s%s",
                                      key->name, key->example);
        scanner->at++;

        struct condition *condition = &rule->conditions[rule->condition_count++];
        *condition = (struct condition){.key = key->key, .relation = relation};
        rule->keys |= key->key;
        return parse_values(scanner, key, condition, rule);
}

/* Only PCC's own names pass: "uid=5" after a forgotten & must not. */
static bool skip_pcc_option(struct scanner *scanner)
{
        static const char *const names[] = {
                "rwid",        "roid",      "ropcc",       "rwpcc",      "pccro",
                "pccrw",       "hsmtool",   "mmap_conv",   "proj_quota", "auto_attach",
                "open_attach", "io_attach", "stat_attach",
        };
        char word[WORD_BYTES];

        scanner_skip_blanks(scanner);
        size_t length = scanner_peek_word(scanner, word);
        for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
                if (scanner->at[length] == '=' && strcmp(word, names[i]) == 0) {
                        scanner_warn(scanner, "PCC's option %s has no effect here", word);
                        scanner->at += strcspn(scanner->at, " \t'\"");
                        return true;
                }
        }
        return false;
}

static int make_room(const char *line, struct rule *rule)
{
        size_t braces = 1, blanks = 0;

        for (const char *at = line; *at; at++) {
                braces += *at == '{';
                blanks += *at == ' ' || *at == '\t';
        }
        rule->conditions = calloc(braces, sizeof(*rule->conditions));
        rule->values = calloc(braces + blanks, sizeof(*rule->values));
        rule->patterns = calloc(strlen(line) + 1, 1);
        return rule->conditions && rule->values && rule->patterns ? 0 : -ENOMEM;
}

int expression_parse(struct scanner *scanner, struct rule *rule)
{
        /* A line that was copied from a shell still has its quotes. */
        char quote = scanner_skip_blanks(scanner);
        bool quoted = quote == '\'' || quote == '"';
        int result = make_room(scanner->line, rule);

        scanner->at += quoted;
        while (result == 0 && (result = parse_condition(scanner, rule)) == 0) {
                char joint = scanner_skip_blanks(scanner);

                rule->conditions[rule->condition_count - 1].ends_alternative = joint != '&';
                if (joint != '&' && joint != ',')
                        break;
                scanner->at++;
        }
        if (result < 0)
                return result;
        while (skip_pcc_option(scanner))
                continue;
        if (quoted && *scanner->at != quote)
                return scanner_refuse(scanner, "expected &, a comma or the closing %c", quote);
        scanner->at += quoted;
        return 0;
}
