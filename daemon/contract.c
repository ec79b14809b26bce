#include "contract.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"

static_assert(sizeof(struct contract) <= MIB, "the contract fits its part of the region");
static_assert(SETTINGS_MAX_DISKS <= CONTRACT_MAX_DISKS, "every disk has a descriptor");

struct contract *contract_of(struct region *region)
{
        return region_part(region, REGION_KEEPER, NULL);
}

static int pack(char *const *strings, uint32_t *count, char text[CONTRACT_LIST_BYTES],
                struct failure *failure)
{
        size_t used = 0;

        if (!strings)
                return failure_set(failure, -ENOMEM, "out of memory; free some, and try again");
        for (*count = 0; strings[*count]; ++*count) {
                size_t size = strlen(strings[*count]) + 1;

                if (*count == CONTRACT_MAX_ARGUMENTS || size > CONTRACT_LIST_BYTES - used)
                        return failure_set(failure, -E2BIG,
                                           "the options are too long; use shorter paths");
                memcpy(text + used, strings[*count], size);
                used += size;
        }
        return 0;
}

static void unpack(uint32_t count, char *text, char *strings[CONTRACT_MAX_ARGUMENTS + 1])
{
        for (uint32_t i = 0; i < count; i++, text += strlen(text) + 1)
                strings[i] = text;
        strings[count] = NULL;
}

void contract_unpack(struct contract_list *list, char *strings[CONTRACT_MAX_ARGUMENTS + 1])
{
        unpack(list->count, list->text, strings);
}

static int parse(uint32_t count, char *text, struct settings *settings, struct failure *failure)
{
        char *arguments[CONTRACT_MAX_ARGUMENTS + 1];

        unpack(count, text, arguments);
        settings_init(settings);
        return settings_parse(settings, (int)count, arguments, failure);
}

static int write_slot(struct contract_slot *slot, const struct settings *settings,
                      struct failure *failure)
{
        AUTO_FREE char **arguments = settings_to_arguments(settings);

        snprintf(slot->rules, sizeof(slot->rules), "%s", settings->rules);
        return pack(arguments, &slot->arguments.count, slot->arguments.text, failure);
}

int contract_read_slot(struct contract *contract, uint32_t number, struct settings *settings,
                       struct failure *failure)
{
        struct contract_slot *slot = &contract->slots[number - 1];
        int result = parse(slot->arguments.count, slot->arguments.text, settings, failure);

        memcpy(settings->rules, slot->rules, strnlen(slot->rules, sizeof(settings->rules) - 1));
        return result;
}

static int write_origin(struct contract *contract, const struct settings_origin *origin,
                        struct failure *failure)
{
        struct contract_list *list = &contract->command_line;
        int result;

        contract->running_slot = 1;
        result = pack(origin->command_line, &list->count, list->text, failure);
        return result < 0 ? result : write_slot(&contract->slots[0], &origin->asked, failure);
}

int contract_propose(struct contract *contract, const struct settings *settings,
                     bool changes_freshness, struct failure *failure)
{
        uint32_t number = contract->running_slot == 1 ? 2 : 1;
        int result = write_slot(&contract->slots[number - 1], settings, failure);

        contract->slots[number - 1].changes_freshness = changes_freshness;
        if (result == 0)
                contract->proposed_slot = number;
        return result;
}

int contract_write(struct contract *contract, const struct settings *settings,
                   const struct source_identity *identity, struct failure *failure)
{
        AUTO_FREE char **arguments = settings_to_arguments(settings);
        int result = pack(arguments, &contract->argument_count, contract->arguments, failure);

        if (result == 0 && settings->origin)
                result = write_origin(contract, settings->origin, failure);
        if (result < 0)
                return result;
        contract->version = CONTRACT_VERSION;
        contract->keeper_pid = getpid();
        contract->device_fd = -1;
        contract->listen_fd = -1;
        for (size_t i = 0; i < CONTRACT_MAX_DISKS; i++)
                contract->disk_fds[i] = -1;
        snprintf(contract->source_mountpoint, sizeof(contract->source_mountpoint), "%s",
                 identity->mountpoint);
        snprintf(contract->source_type, sizeof(contract->source_type), "%s", identity->type);
        return 0;
}

/* The settings come in as those of the mount. */
static int apply_slot(struct contract *contract, struct settings *settings, struct failure *failure)
{
        uint32_t number = contract->trial_slot ? contract->trial_slot : contract->running_slot;
        AUTO_FREE struct settings *mounted = number ? malloc(sizeof(*mounted)) : NULL;
        int result;

        if (number == 0)
                return 0;
        if (!mounted)
                return failure_set(failure, -ENOMEM, "out of memory; free some, and try again");
        *mounted = *settings;
        result = contract_read_slot(contract, number, settings, failure);
        settings_copy_fixed(settings, mounted);
        settings->stood_still = settings_stand_still(mounted);
        if (contract->trial_slot && contract->slots[number - 1].changes_freshness)
                contract->owes_distrust = true;
        return result;
}

int contract_read(struct contract *contract, struct settings *settings,
                  struct source_identity *identity, struct failure *failure)
{
        int result;

        if (contract->version != CONTRACT_VERSION)
                return failure_set(failure, -EPROTO,
                                   "the running keeper speaks version %u, and this program version "
                                   "%d; unmount and mount again",
                                   contract->version, CONTRACT_VERSION);
        *identity = (struct source_identity){0};
        snprintf(identity->mountpoint, sizeof(identity->mountpoint), "%s",
                 contract->source_mountpoint);
        snprintf(identity->type, sizeof(identity->type), "%s", contract->source_type);
        result = parse(contract->argument_count, contract->arguments, settings, failure);
        return result < 0 ? result : apply_slot(contract, settings, failure);
}

void contract_visit_descriptors(const struct contract *contract, void (*visit)(int fd))
{
        visit(contract->device_fd);
        visit(contract->listen_fd);
        for (size_t i = 0; i < CONTRACT_MAX_DISKS; i++)
                if (contract->disk_fds[i] >= 0)
                        visit(contract->disk_fds[i]);
}
