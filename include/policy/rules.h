/* Rules: Lustre PCC's expressions, each with an action and options, and ordered sets of them.
 * Nothing here does I/O or reads a clock. Rules and sets never change once made, so any number of
 * threads may use them; both are counted by reference. A NULL set is the empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base/failure.h"
#include "base/options.h"
#include "policy/treatment.h"

#define RULE_MAX_BYTES 4096
#define RULES_MAX_COUNT 256
/* Bounds the work of an open, and lets a whole set fit in one control request. */
#define RULES_MAX_TOTAL_BYTES (30 * KIB)
#define RULES_MAX_FILE_BYTES (2 * MIB)

/* What an expression may ask about, as bits. */
enum rule_key {
        RULE_KEY_UID = 1 << 0,
        RULE_KEY_GID = 1 << 1,
        RULE_KEY_PROJID = 1 << 2,
        RULE_KEY_SIZE = 1 << 3,
        RULE_KEY_MTIME = 1 << 4,
        RULE_KEY_FNAME = 1 << 5,
        RULE_KEY_PATH = 1 << 6,
};

/* One open of one file. Only what rule_set_keys() names has to be filled in. */
struct rule_subject {
        const char *path; /* as in base/path.h; also gives fname */
        uint32_t uid;     /* of the process, like gid */
        uint32_t gid;
        uint32_t projid;
        uint64_t size_bytes;
        int64_t mtime_ns; /* wall clock, like now_ns */
        int64_t now_ns;
};

/* Hears of what is accepted but may not be meant. Wherever one is taken, it may be NULL. */
struct rule_warnings {
        void (*warn)(void *context, const char *text);
        void *context;
};

struct rule;
struct rule_set;

/* The options that follow a rule's action. The last is for `policy add`: no rule's line has it. */
// clang-format off
#define RULE_OPTION_ROWS \
        {"priority", "N", "From -100 to 100; lower ones are evicted first", NULL}, \
        {"quota", "SIZE", "The most that this rule's files may take", NULL}, \
        {"quota-per-user", "SIZE", "The most that each user's files of this rule may take", NULL}, \
        {"admit-after", "N", "Read through until a file has been opened this often", NULL}, \
        {"expire", "TIME", "Drop a file that has gone unread this long", NULL}, \
        {"revalidate", "always|TIME|never", "Freshness of these paths", NULL}, \
        {"on-write", NULL, "Keep what is written through the mount", NULL}, \
        {"first", NULL, "Put the rule before the others", NULL}
// clang-format on
extern const struct option_row rule_options[];

/* Reads "EXPRESSION ACTION [options]". Returns -EINVAL or -ENOMEM. */
int rule_parse(const char *line, const struct rule_warnings *warnings, struct rule **rule,
               struct failure *failure);
/* Takes NULL. */
void rule_release(struct rule *rule);
/* The line that rule_parse() turns into this rule again. Equal rules have equal lines. */
const char *rule_line(const struct rule *rule);
/* How much of the line is the expression. */
size_t rule_expression_bytes(const struct rule *rule);
/* "cache", "bypass" or "pin". */
const char *rule_action(const struct rule *rule);
/* The enum rule_key bits that it asks about. */
unsigned rule_keys(const struct rule *rule);
bool rule_matches(const struct rule *rule, const struct rule_subject *subject);
/* Writes the conditions that made it match, or the first that failed in each alternative. */
void rule_explain(const struct rule *rule, const struct rule_subject *subject, FILE *out);

/* Sets. Ids start at 1, and a set's descendants never give one to another rule. */
struct rule_set *rule_set_hold(struct rule_set *set);
void rule_set_release(struct rule_set *set);
unsigned rule_set_count(const struct rule_set *set);
/* The rules that commands have added come first, and then those from the configuration. */
unsigned rule_set_added_count(const struct rule_set *set);
const struct rule *rule_set_rule(const struct rule_set *set, unsigned position);
uint32_t rule_set_id(const struct rule_set *set, unsigned position);
/* The highest id ever given. */
uint32_t rule_set_last_id(const struct rule_set *set);

/* The enum rule_key bits that any rule asks about. With 0, every file gets the default. */
unsigned rule_set_keys(const struct rule_set *set);
/* Whether the outcome for this subject hangs on its projid, which is not looked at. */
bool rule_set_needs_projid(const struct rule_set *set, const struct rule_subject *subject);
/* What the first matching rule says; all zeros if none matches. Allocates nothing. */
struct treatment rule_set_decide(const struct rule_set *set, const struct rule_subject *subject);
/* What the rule with this id says. Returns false if there is none. */
bool rule_set_treatment(const struct rule_set *set, uint32_t id, struct treatment *treatment);
/* How much of a file's path is the deepest folder that a path pattern spells out before its first
 * wildcard; 0 if none does. */
size_t rule_set_named_length(const struct rule_set *set, const char *path);

/* Freshness is decided where only a path is known. So a rule with --revalidate may use no key but
 * path, and the first rule that matches by path and fname alone decides. The pattern of a tree
 * (a folder, a slash and two stars) also matches the folder itself. */
bool rule_set_has_revalidate(const struct rule_set *set);
/* For everything about path: attributes, listing, data, absence. mount_ns if no rule sets it. */
int64_t rule_set_revalidate(const struct rule_set *set, const char *path, int64_t mount_ns);
/* For passing through a folder: that it exists, its attributes and who may search it, but not its
 * listing, nor names that are absent from it. The longest of rule_set_revalidate() and of the
 * rules for trees below. Use it only for what is known to be a folder. */
int64_t rule_set_revalidate_passage(const struct rule_set *set, const char *folder,
                                    int64_t mount_ns);

/* Each of these leaves `set` alone and makes a new one, which the caller releases. All but
 * rule_set_configure() change only the added rules. */

/* The new rule's id is the new set's last. -E2BIG past the limits, -EEXIST for a repeat. */
int rule_set_add(const struct rule_set *set, struct rule *rule, bool first,
                 struct rule_set **changed, struct failure *failure);
/* -ENOENT if no rule has this id, and -EPERM if it is configured. */
int rule_set_remove(const struct rule_set *set, uint32_t id, struct rule_set **changed,
                    struct failure *failure);
/* Reads a rule file, whose rules replace those of the set, or follow them. A rule that the set
 * already has keeps its id. */
int rule_set_import(const struct rule_set *set, const char *text, size_t length, bool append,
                    const struct rule_warnings *warnings, struct rule_set **changed,
                    struct failure *failure);
/* Replaces the configured rules by these lines. One that was there keeps its id. */
int rule_set_configure(const struct rule_set *set, const char *text, struct rule_set **changed,
                       struct failure *failure);

/* Makes such lines, as a config_rule_function. */
int rule_text_append(char *text, size_t size, const char *line, struct failure *failure);
/* Writes the rule file. */
void rule_set_export(const struct rule_set *set, FILE *out);
