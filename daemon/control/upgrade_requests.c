#include "upgrade_requests.h"

#include <errno.h>

#include "../contract.h"
#include "base/json_name.h"
#include "base/log.h"

/* The event loop sends the answer before it can see the keeper's order to end. */
int upgrade_requests_begin(struct client *client, json_t **result, struct failure *failure)
{
        struct contract *contract = client->contract;
        json_int_t tried = contract->upgrades_tried;

        if (kill(contract->keeper_pid, SIGNAL_UPGRADE) < 0)
                return failure_set(failure, -errno,
                                   "cannot reach the keeper: %s; unmount and mount again",
                                   error_text(errno));
        *result = json_pack("{sI}", "tried", tried);
        return 0;
}

int upgrade_requests_outcome(struct client *client, json_t **result, struct failure *failure)
{
        struct contract *contract = client->contract;
        /* The keeper writes the text first, so it is at least as new as this count. */
        json_int_t tried = contract->upgrades_tried;
        const char *reason = contract->upgrade_failure;

        *result =
                json_pack("{sIsoss}", "tried", tried, "failure",
                          reason[0] ? json_name(reason) : json_null(), "version", EMBERFS_VERSION);
        return 0;
}
