#include "pin_requests.h"
#include "preload_request.h"
#include "preloads.h"
#include "reload_requests.h"
#include "request.h"
#include "rule_requests.h"
#include "stats.h"
#include "tree_requests.h"
#include "upgrade_requests.h"
#include "usage_requests.h"

const struct request_type request_types[] = {
        {"stats", REQUEST_FOR_USERS, 0, false, stats_run},
        {"stats-by-dataset", REQUEST_FOR_USERS, 0, true, usage_requests_by_dataset},
        {"stats-by-uid", REQUEST_FOR_USERS, 0, true, usage_requests_by_uid},
        {"stats-by-job", REQUEST_FOR_USERS, 0, true, usage_requests_by_job},
        {"status", REQUEST_FOR_USERS, REQUEST_PATH | REQUEST_LIST, true, tree_requests_status},
        {"refresh", REQUEST_FOR_USERS, REQUEST_PATH, true, tree_requests_refresh},
        {"preload", REQUEST_FOR_USERS, REQUEST_PATH | REQUEST_JOB | REQUEST_LEASE | REQUEST_PRELOAD,
         true, preload_request_run},
        {"preloads", REQUEST_FOR_USERS, REQUEST_PRELOAD_ID, true, preloads_run},
        {"pin", REQUEST_FOR_USERS, REQUEST_PATH | REQUEST_JOB | REQUEST_LEASE, true,
         tree_requests_pin},
        {"unpin", REQUEST_FOR_USERS, REQUEST_PATH | REQUEST_JOB, true, pin_requests_unpin},
        {"pins", REQUEST_FOR_USERS, 0, true, pin_requests_list},
        {"evict", REQUEST_FOR_USERS, REQUEST_PATH, true, tree_requests_evict},
        {"verify", REQUEST_FOR_USERS, REQUEST_PATH, true, tree_requests_verify},
        {"policy-list", REQUEST_FOR_USERS, 0, true, rule_requests_list},
        {"policy-explain", REQUEST_FOR_USERS, REQUEST_PATH, true, rule_requests_explain},
        {"policy-add", REQUEST_FOR_OWNER, REQUEST_RULE_TEXT | REQUEST_FIRST, true,
         rule_requests_add},
        {"policy-remove", REQUEST_FOR_OWNER, REQUEST_RULE_ID, true, rule_requests_remove},
        {"policy-import", REQUEST_FOR_OWNER, REQUEST_RULE_TEXT | REQUEST_APPEND, true,
         rule_requests_import},
        {"upgrade", REQUEST_FOR_OWNER, 0, false, upgrade_requests_begin},
        {"upgrade-outcome", REQUEST_FOR_OWNER, 0, false, upgrade_requests_outcome},
        {"reload", REQUEST_FOR_OWNER, 0, true, reload_requests_begin},
        {"reload-outcome", REQUEST_FOR_OWNER, 0, false, reload_requests_outcome},
        {0},
};
