/* Rules are parsed here first, so that errors and warnings name what was typed. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json_name.h"
#include "base/log.h"
#include "call.h"
#include "output.h"
#include "policy/rules.h"

/* Warnings wait until the whole input is known to be good, so that an error is the only line. */
struct notes {
        struct rule_warnings warnings;
        json_t *texts;
};

static void take_note(void *notes, const char *text)
{
        json_array_append_new(((struct notes *)notes)->texts, json_string(text));
}

static void print_notes(const struct notes *notes, const char *subject)
{
        for (size_t i = 0; i < json_array_size(notes->texts); i++)
                complain(EXIT_DONE, "warning: %s, %s", subject,
                         json_string_value(json_array_get(notes->texts, i)));
}

/* Takes call.fields. */
static enum exit_code ask(const char *typed, struct call call, json_t **result)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        AUTO_JSON json_t *fields = call.fields;
        struct location location;
        enum exit_code code = fields ? location_read_mounts(&table) : output_no_memory();

        if (code == EXIT_DONE)
                code = location_find(&table, typed, &location);
        if (code != EXIT_DONE)
                return code;
        /* Explaining is the one request that is about a path, and the one that listens. */
        if (call.heard && json_object_set_new(fields, "path", json_name(location.path)) < 0)
                return output_no_memory();
        call.location = &location;
        call.subject = typed ? typed : location.mount->mountpoint;
        return call_daemon(&call, result);
}

static const char *mountpoint_of(const struct invocation *invocation)
{
        int position = invocation->command->min_operands;

        return invocation->operand_count > position ? invocation->operands[position] : NULL;
}

static bool is_configured(const json_t *rule)
{
        return json_is_true(json_object_get(rule, "configured"));
}

static void print_rule(const json_t *rule)
{
        printf("%4ju  %s%s\n", (uintmax_t)number_at(rule, "id"), text_at(rule, "rule"),
               is_configured(rule) ? "  # configured" : "");
}

static void print_rules(const json_t *rules, bool with_ids)
{
        for (size_t i = 0; i < json_array_size(rules); i++) {
                const json_t *rule = json_array_get(rules, i);

                if (with_ids)
                        print_rule(rule);
                else
                        printf("%s%s\n", is_configured(rule) ? "# configured: " : "",
                               text_at(rule, "rule"));
        }
}

static void print_list(const json_t *result)
{
        const json_t *rules = json_object_get(result, "rules");

        puts(json_array_size(rules) ? "  ID  RULE" : "No rules: every file is cached.");
        print_rules(rules, true);
}

static void print_file(const json_t *result)
{
        const json_t *rules = json_object_get(result, "rules");

        if (json_array_size(rules) == 0)
                puts("# No rules");
        print_rules(rules, false);
}

static void print_added(const json_t *result)
{
        printf("Added rule %ju.\n", (uintmax_t)number_at(result, "id"));
}

static void print_count(const json_t *result)
{
        size_t count = json_array_size(json_object_get(result, "rules"));

        printf("The mount now has %zu rule%s.\n", count, count == 1 ? "" : "s");
}

static enum exit_code report(const struct invocation *invocation, struct call call,
                             void (*print)(const json_t *result))
{
        AUTO_JSON json_t *result = NULL;
        enum exit_code code = ask(mountpoint_of(invocation), call, &result);

        if (code != EXIT_DONE)
                return code;
        if (invocation_option(invocation, "json"))
                return output_json(result);
        print(result);
        return EXIT_DONE;
}

static struct call listing(void)
{
        return (struct call){.request = "policy-list", .fields = json_object(), .repeatable = true};
}

static enum exit_code run_list(const struct invocation *invocation)
{
        return report(invocation, listing(), print_list);
}

static enum exit_code run_export(const struct invocation *invocation)
{
        return report(invocation, listing(), print_file);
}

/* A line that does not fit is cut to a length that the parser refuses. */
static void compose_line(const struct invocation *invocation, char *line, size_t size)
{
        snprintf(line, size, "%s %s", invocation->operands[0], invocation->operands[1]);
        for (const struct option_row *row = rule_options; row->name; row++) {
                const char *value = invocation_option(invocation, row->name);
                size_t used = strlen(line);

                if (value && strcmp(row->name, "first") != 0)
                        snprintf(line + used, size - used, " --%s %s", row->name, value);
        }
}

static enum exit_code run_add(const struct invocation *invocation)
{
        AUTO_JSON json_t *texts = json_array();
        struct notes notes = {{take_note, &notes}, texts};
        char line[RULE_MAX_BYTES + 2];
        struct failure failure;
        struct rule *rule;

        compose_line(invocation, line, sizeof(line));
        int error = rule_parse(line, &notes.warnings, &rule, &failure);
        if (error < 0)
                return complain(error == -EINVAL ? EXIT_USAGE : EXIT_FAILED, "'%.200s%s': %s", line,
                                strlen(line) > 200 ? "..." : "", failure.text);
        json_t *fields = json_pack("{sssb}", "text", rule_line(rule), "first",
                                   invocation_option(invocation, "first") != NULL);
        rule_release(rule);
        enum exit_code code = report(
                invocation, (struct call){.request = "policy-add", .fields = fields}, print_added);
        if (code == EXIT_DONE)
                print_notes(&notes, "in the rule");
        return code;
}

static enum exit_code run_remove(const struct invocation *invocation)
{
        const char *typed = invocation->operands[0];
        json_int_t id = strtoll(typed, NULL, 10);

        if (typed[strspn(typed, "0123456789")] || id == 0 || id > UINT32_MAX)
                return complain(EXIT_USAGE, "'%s' is no rule's id; see emberfs policy list", typed);
        return report(
                invocation,
                (struct call){.request = "policy-remove", .fields = json_pack("{sI}", "id", id)},
                print_count);
}

/* Reads one byte more than a rule file may have, so that a longer one is refused. */
static enum exit_code read_rules(const char *name, struct notes *notes, struct rule_set **set)
{
        AUTO_FREE char *text = malloc(RULES_MAX_FILE_BYTES + 1);
        struct failure failure;

        if (!text)
                return output_no_memory();
        FILE *in = strcmp(name, "-") == 0 ? stdin : fopen(name, "re");
        size_t length = in ? fread(text, 1, RULES_MAX_FILE_BYTES + 1, in) : 0;
        int error = !in || ferror(in) ? errno : 0;
        if (in && in != stdin)
                fclose(in);
        if (error)
                return complain(EXIT_FAILED, "cannot read %s: %s; name a rule file", name,
                                error_text(error));
        /* This is what a failed export leaves, and it would remove every rule. */
        if (length == 0)
                return complain(EXIT_FAILED,
                                "%s is empty, so nothing was changed; to remove all rules, import "
                                "a file with only a # comment",
                                name);
        if (rule_set_import(NULL, text, length, false, &notes->warnings, set, &failure) < 0)
                return complain(EXIT_FAILED, "%s: %s (nothing was changed)", name, failure.text);
        return EXIT_DONE;
}

static json_t *import_fields(const struct rule_set *set, bool append)
{
        AUTO_FREE char *text = NULL;
        size_t length;
        FILE *out = open_memstream(&text, &length);

        if (!out)
                return NULL;
        rule_set_export(set, out);
        /* Text that was cut short would silently remove rules. */
        bool lost = ferror(out);
        return fclose(out) != 0 || lost ? NULL
                                        : json_pack("{sssb}", "text", text, "append", append);
}

static enum exit_code run_import(const struct invocation *invocation)
{
        AUTO_JSON json_t *texts = json_array();
        struct notes notes = {{take_note, &notes}, texts};
        struct call call = {.request = "policy-import", .repeatable = true};
        struct rule_set *set = NULL;
        enum exit_code code = read_rules(invocation->operands[0], &notes, &set);

        if (code != EXIT_DONE)
                return code;
        call.fields = import_fields(set, invocation_option(invocation, "append") != NULL);
        rule_set_release(set);
        code = report(invocation, call, print_count);
        if (code == EXIT_DONE)
                print_notes(&notes, invocation->operands[0]);
        return code;
}

static void hear_tried(void *tried, const char *kind, json_t *body)
{
        if (strcmp(kind, "tried") == 0)
                json_array_append(tried, body);
}

static void print_explanation(const json_t *result, const json_t *tried)
{
        output_name(json_object_get(result, "path"));
        printf(": %s, ", text_at(result, "action"));
        if (json_is_true(json_object_get(result, "under_pin")))
                fputs("since a pin covers it (see emberfs pins)", stdout);
        else if (number_at(result, "id"))
                printf("by rule %ju", (uintmax_t)number_at(result, "id"));
        else
                fputs("since no rule matches", stdout);
        printf("; revalidate %s\n", text_at(result, "revalidate"));
        for (size_t i = 0; i < json_array_size(tried); i++) {
                const json_t *rule = json_array_get(tried, i);

                print_rule(rule);
                printf("      %s: ",
                       json_is_true(json_object_get(rule, "matches")) ? "matches" : "no match");
                output_name(json_object_get(rule, "reason"));
                putchar('\n');
        }
}

static enum exit_code run_explain(const struct invocation *invocation)
{
        AUTO_JSON json_t *tried = json_array();
        AUTO_JSON json_t *result = NULL;
        enum exit_code code = ask(invocation->operands[0],
                                  (struct call){.request = "policy-explain",
                                                .fields = tried ? json_object() : NULL,
                                                .repeatable = true,
                                                .heard = hear_tried,
                                                .context = tried},
                                  &result);

        if (code != EXIT_DONE)
                return code;
        if (invocation_option(invocation, "json"))
                return output_json(json_object_set(result, "tried", tried) == 0 ? result : NULL);
        print_explanation(result, tried);
        return EXIT_DONE;
}

static const struct option_row only_json[] = {JSON_OPTION, {0}};
static const struct option_row add_options[] = {RULE_OPTION_ROWS, JSON_OPTION, {0}};
static const struct option_row import_options[] = {
        {.name = "append", .help = "Keep the present rules, and put the file's after them"},
        JSON_OPTION,
        {0},
};

static const struct command subcommands[] = {
        {.name = "policy add",
         .operands = "'EXPRESSION' cache|bypass|pin [MOUNTPOINT]",
         .min_operands = 2,
         .max_operands = 3,
         .options = add_options,
         .summary = "Add a rule on uid, gid, projid, size, mtime, fname or path",
         .example = "'path={/llm/**}&size>{1M},fname={*.h5}' cache --quota 500G",
         .run = run_add},
        {.name = "policy list",
         .operands = "[MOUNTPOINT]",
         .max_operands = 1,
         .options = only_json,
         .summary = "Show the rules with their ids; the first that matches decides",
         .example = "/mnt/data",
         .run = run_list},
        {.name = "policy remove",
         .operands = "ID [MOUNTPOINT]",
         .min_operands = 1,
         .max_operands = 2,
         .options = only_json,
         .summary = "Remove a rule",
         .example = "3",
         .run = run_remove},
        {.name = "policy explain",
         .operands = "PATH",
         .min_operands = 1,
         .max_operands = 1,
         .options = only_json,
         .summary = "Say which rule decides when you open a file, and why",
         .example = "/mnt/data/llm/shard-0.tar",
         .run = run_explain},
        {.name = "policy export",
         .operands = "[MOUNTPOINT]",
         .max_operands = 1,
         .options = only_json,
         .summary = "Print the rules as a file for import",
         .example = "/mnt/data > site.rules",
         .run = run_export},
        {.name = "policy import",
         .operands = "FILE|- [MOUNTPOINT]",
         .min_operands = 1,
         .max_operands = 2,
         .options = import_options,
         .summary = "Replace the rules by those of a file, all or none",
         .example = "site.rules /mnt/data",
         .run = run_import},
        {0},
};

const struct command command_policy = {
        .name = "policy",
        .operands = "add|list|remove|explain|export|import",
        .subcommands = subcommands,
        .summary = "Say what is cached, for whom and for how long",
        .example = "add 'fname={*.log}' bypass",
};
