#include "request.h"
#include "stats.h"
#include "tree_requests.h"

const struct request_type request_types[] = {
        {"stats", REQUEST_FOR_USERS, 0, false, stats_run},
        {"status", REQUEST_FOR_USERS, REQUEST_PATH | REQUEST_LIST, true, tree_requests_status},
        {"refresh", REQUEST_FOR_USERS, REQUEST_PATH, true, tree_requests_refresh},
        {"preload", REQUEST_FOR_USERS, REQUEST_PATH, true, tree_requests_preload},
        {0},
};
