#include "findings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "../output.h"
#include "base/json_name.h"
#include "base/path.h"

static const char *const level_names[] = {[LEVEL_OK] = "ok",
                                          [LEVEL_NOTE] = "note",
                                          [LEVEL_WARNING] = "warning",
                                          [LEVEL_PROBLEM] = "problem"};

static json_t *name_or_null(const char *name)
{
        return name ? json_name(name) : json_null();
}

void findings_add(const struct topic *topic, enum level level, const char *remedy,
                  const char *format, ...)
{
        char message[2 * PATH_BYTES];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(message, sizeof(message), format, arguments);
        va_end(arguments);
        /* A report that lacks a finding would pass for a sound one. */
        if (json_array_append_new(topic->findings,
                                  json_pack("{sssosssoso}", "check", topic->check, "path",
                                            name_or_null(topic->path), "level", level_names[level],
                                            "message", json_name(message), "remedy",
                                            name_or_null(remedy))) < 0)
                exit(output_no_memory());
}

size_t findings_count(const json_t *findings, enum level level)
{
        size_t count = 0;

        for (size_t i = 0; i < json_array_size(findings); i++)
                count += strcmp(text_at(json_array_get(findings, i), "level"),
                                level_names[level]) == 0;
        return count;
}

void findings_print(const json_t *findings)
{
        for (size_t i = 0; i < json_array_size(findings); i++) {
                const json_t *finding = json_array_get(findings, i);

                printf("%-8s %-12s ", text_at(finding, "level"), text_at(finding, "check"));
                if (*text_at(finding, "path")) {
                        output_escaped(stdout, text_at(finding, "path"));
                        fputs(": ", stdout);
                }
                output_escaped(stdout, text_at(finding, "message"));
                if (*text_at(finding, "remedy")) {
                        printf("\n%22sRemedy: ", "");
                        output_escaped(stdout, text_at(finding, "remedy"));
                }
                putchar('\n');
        }
}
