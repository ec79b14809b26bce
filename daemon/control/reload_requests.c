/* The running worker reads and checks the files, so that a bad one costs the jobs no pause. */
#include "reload_requests.h"

#include <errno.h>
#include <string.h>

#include "../contract.h"
#include "base/cleanup.h"
#include "base/config.h"
#include "base/json_name.h"
#include "base/log.h"

#define POLL_NS (10 * MILLISECOND_NS)

static pthread_mutex_t proposal_lock = PTHREAD_MUTEX_INITIALIZER;

static bool sets_freshness(const struct settings *settings)
{
        return strstr(settings->rules, " --revalidate ") != NULL;
}

/* A rule without --revalidate can hide a later one that has it. */
static bool changes_freshness(const struct settings *before, const struct settings *after)
{
        return before->revalidate_ns != after->revalidate_ns ||
               (strcmp(before->rules, after->rules) != 0 &&
                (sets_freshness(before) || sets_freshness(after)));
}

static int read_again(struct contract *contract, const struct settings *running,
                      struct settings *wanted, struct failure *failure)
{
        char *command_line[CONTRACT_MAX_ARGUMENTS + 1];
        const char *fixed;
        int result;

        contract_unpack(&contract->command_line, command_line);
        settings_init(wanted);
        memcpy(wanted->config, running->config, sizeof(wanted->config));
        result = config_merge(command_line, rule_text_append, wanted, failure);
        if (result < 0)
                return result;
        fixed = settings_fixed_difference(running, wanted);
        if (fixed)
                return failure_set(failure, -EINVAL,
                                   "%s has changed in %s, and that takes a new mount; change it "
                                   "back, or unmount and mount again",
                                   fixed, running->config);
        return 0;
}

static int propose(struct contract *contract, struct failure *failure)
{
        AUTO_FREE struct settings *running = malloc(sizeof(*running));
        AUTO_FREE struct settings *wanted = calloc(1, sizeof(*wanted));
        int result;

        if (!running || !wanted)
                return failure_set(failure, -ENOMEM, "out of memory; free some, and try again");
        result = contract_read_slot(contract, contract->running_slot, running, failure);
        if (result == 0)
                result = read_again(contract, running, wanted, failure);
        if (result < 0)
                return result;
        return contract_propose(contract, wanted, changes_freshness(running, wanted), failure);
}

int reload_requests_begin(struct client *client, json_t **result, struct failure *failure)
{
        struct contract *contract = client->contract;
        AUTO_LOCK(&proposal_lock);

        if (contract->running_slot == 0)
                return failure_set(failure, -ENOENT,
                                   "it was mounted without --config, so there is nothing to read; "
                                   "emberfs upgrade switches the binary");
        while ((contract->proposed_slot != 0 || contract->owes_distrust) && !client->cancelled)
                clock_sleep(POLL_NS);
        if (client->cancelled)
                return failure_set(failure, -EAGAIN, "another reload is under way; try again");

        json_int_t tried = contract->reloads_tried;
        int error = propose(contract, failure);
        if (error < 0) {
                failure_set(failure, error, "the running settings stay: %s", failure->text);
                log_error("%s", failure->text);
                /* To a client, some other numbers say that it should wait, or that data is large.
                 */
                return -EINVAL;
        }
        *result = json_pack("{sI}", "tried", tried);
        return 0;
}

int reload_requests_outcome(struct client *client, json_t **result, struct failure *failure)
{
        struct contract *contract = client->contract;
        /* The keeper writes the text first, so it is at least as new as this count. */
        json_int_t tried = contract->reloads_tried;
        const char *reason = contract->reload_failure;

        *result =
                json_pack("{sIsbsososs}", "tried", tried, "settling", contract->owes_distrust != 0,
                          "failure", reason[0] ? json_name(reason) : json_null(), "config",
                          json_name(client->cache->settings->config), "version", EMBERFS_VERSION);
        return 0;
}
