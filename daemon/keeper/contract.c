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

int contract_write(struct contract *contract, const struct settings *settings,
                   const struct source_identity *identity, struct failure *failure)
{
        AUTO_FREE char **arguments = settings_to_arguments(settings);
        size_t used = 0, count = 0;

        if (!arguments)
                return failure_set(failure, -ENOMEM, "out of memory; free some, and try again");
        for (; arguments[count]; count++) {
                size_t size = strlen(arguments[count]) + 1;

                if (count == CONTRACT_MAX_ARGUMENTS || size > sizeof(contract->arguments) - used)
                        return failure_set(failure, -E2BIG,
                                           "the options are too long; use shorter paths");
                memcpy(contract->arguments + used, arguments[count], size);
                used += size;
        }
        contract->argument_count = count;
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

int contract_read(struct contract *contract, struct settings *settings,
                  struct source_identity *identity, struct failure *failure)
{
        char *arguments[CONTRACT_MAX_ARGUMENTS + 1] = {0};
        char *text = contract->arguments;

        if (contract->version != CONTRACT_VERSION)
                return failure_set(failure, -EPROTO,
                                   "the running keeper speaks version %u, and this program version "
                                   "%d; unmount and mount again",
                                   contract->version, CONTRACT_VERSION);
        for (size_t i = 0; i < contract->argument_count; i++) {
                arguments[i] = text;
                text += strlen(text) + 1;
        }
        *identity = (struct source_identity){0};
        snprintf(identity->mountpoint, sizeof(identity->mountpoint), "%s",
                 contract->source_mountpoint);
        snprintf(identity->type, sizeof(identity->type), "%s", contract->source_type);
        settings_init(settings);
        return settings_parse(settings, (int)contract->argument_count, arguments, failure);
}

void contract_visit_descriptors(const struct contract *contract, void (*visit)(int fd))
{
        visit(contract->device_fd);
        visit(contract->listen_fd);
        for (size_t i = 0; i < CONTRACT_MAX_DISKS; i++)
                if (contract->disk_fds[i] >= 0)
                        visit(contract->disk_fds[i]);
}
