#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/json_name.h"
#include "base/units.h"
#include "call.h"
#include "output.h"

struct pin_list {
        struct location location;
        json_t *pins;
        bool lost;
};

static void heard(void *context, const char *kind, json_t *pin)
{
        struct pin_list *list = context;
        char path[PATH_BYTES], shown[SHOWN_PATH_BYTES];

        if (strcmp(kind, "pin") != 0 ||
            json_name_read(json_object_get(pin, "path"), path, sizeof(path)) < 0)
                return;
        location_show(&list->location, path, shown);

        json_t *own = json_copy(pin);
        list->lost |= json_object_set_new(own, "path", json_name(shown)) < 0;
        list->lost |= json_array_append_new(list->pins, own) < 0;
}

static void print_pin(const json_t *pin)
{
        time_t end = (time_t)number_at(pin, "lease_end");
        const char *job = text_at(pin, "job");
        char until[32] = "-";
        struct tm parts;

        if (end && localtime_r(&end, &parts))
                (void)strftime(until, sizeof(until), "%Y-%m-%d %H:%M:%S", &parts);
        printf("%11s  %10" PRIu64 "  %-19s  ", units_size(number_at(pin, "bytes")).text,
               number_at(pin, "uid"), until);
        output_escaped(stdout, job[0] ? job : "-");
        printf("%*s  ", MAX(12 - MAX((int)strlen(job), 1), 0), "");
        output_name(json_object_get(pin, "path"));
        putchar('\n');
}

static enum exit_code run(const struct invocation *invocation)
{
        AUTO_MOUNT_TABLE struct mount_table table = {0};
        AUTO_JSON json_t *report = json_pack("{s[]}", "pins");
        AUTO_JSON json_t *result = NULL;
        struct pin_list list = {.pins = json_object_get(report, "pins")};
        enum exit_code code = report ? location_read_mounts(&table) : output_no_memory();

        if (code == EXIT_DONE)
                code = location_find(&table,
                                     invocation->operand_count ? invocation->operands[0] : NULL,
                                     &list.location);
        if (code == EXIT_DONE)
                code = call_daemon(&(struct call){.location = &list.location,
                                                  .subject = list.location.mount->mountpoint,
                                                  .request = "pins",
                                                  .repeatable = true,
                                                  .heard = heard,
                                                  .context = &list},
                                   &result);
        if (code != EXIT_DONE)
                return code;
        if (list.lost)
                return output_no_memory();
        if (invocation_option(invocation, "json"))
                return output_json(report);
        printf("%11s  %10s  %-19s  %-12s  PATH\n", "SIZE", "UID", "UNTIL", "JOB");
        for (size_t i = 0; i < json_array_size(list.pins); i++)
                print_pin(json_array_get(list.pins, i));
        return EXIT_DONE;
}

const struct command command_pins = {
        .name = "pins",
        .operands = "[MOUNTPOINT]",
        .max_operands = 1,
        .options = (const struct option_row[]){JSON_OPTION, {0}},
        .summary = "List the pins",
        .example = "/mnt/data",
        .run = run,
};
