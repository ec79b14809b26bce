#include "tree_requests.h"

#include <errno.h>

#include "base/json_name.h"
#include "base/log.h"
#include "base/units.h"
#include "fuse/filesystem.h"
#include "links.h"
#include "stats.h"

typedef int tree_operation(struct cache *cache, const struct tree_request *request,
                           struct tree_figures *figures);

static const char *explain(int error)
{
        switch (abs(error)) {
        case ENOENT:
        case ENOTDIR:
                return "no such file or folder; check the path";
        case EACCES:
        case EPERM:
                return "permission denied; ask its owner for read access";
        case EXDEV:
                return "a symlink leads out of the mount; name its target instead";
        case EHOSTDOWN:
                return "the source is not mounted; mount it and try again";
        case ESTALE:
                return "it keeps changing on the source; try again once it is written";
        default:
                return error_text(error);
        }
}

static void on_failed(void *context, const char *path, int error)
{
        client_send(context, "failure",
                    json_pack("{sosiss}", "path", json_name(path), "errno", abs(error), "message",
                              explain(error)));
}

static void on_cached(void *context, const char *path, uint64_t size_bytes, uint64_t cached_bytes)
{
        client_send(context, "file",
                    json_pack("{sosIsI}", "path", json_name(path), "bytes", (json_int_t)size_bytes,
                              "cached_bytes", (json_int_t)cached_bytes));
}

/* path gets the tree that the request's path leads to, or "". */
static int operate(struct client *client, tree_operation *operation, unsigned link_flags,
                   char path[PATH_BYTES])
{
        const struct tree_request request = {
                .path = path,
                .caller = &client->caller,
                .cancelled = &client->cancelled,
                .failed = on_failed,
                .cached = client->request.list ? on_cached : NULL,
                .context = client,
        };
        int error = links_follow(client->cache, &client->caller, client->request.path, link_flags,
                                 path);

        if (error == 0)
                return operation(client->cache, &request, &client->figures);
        path[0] = '\0';
        return error;
}

static int conclude(struct client *client, int error, json_t **result, struct failure *failure)
{
        if (error < 0)
                return failure_set(failure, error, "%s", explain(error));
        *result = client_figures(client);
        return 0;
}

int tree_requests_status(struct client *client, json_t **result, struct failure *failure)
{
        char path[PATH_BYTES];

        return conclude(client, operate(client, trees_status, 0, path), result, failure);
}

int tree_requests_refresh(struct client *client, json_t **result, struct failure *failure)
{
        char path[PATH_BYTES];
        int error = operate(client, trees_refresh, METADATA_FRESH, path);

        /* Also after an error: the tree may be gone, or checked in part. */
        if (error != -EACCES) {
                filesystem_invalidate(client->filesystem, client->request.path);
                if (path[0] && !path_is_within(path, client->request.path))
                        filesystem_invalidate(client->filesystem, path);
        }
        return conclude(client, error, result, failure);
}

int tree_requests_preload(struct client *client, json_t **result, struct failure *failure)
{
        char path[PATH_BYTES];
        struct disk_usage usage;
        int error = operate(client, trees_preload, 0, path);

        if (error != -ENOSPC)
                return conclude(client, error, result, failure);
        store_usage(client->cache->store, &usage);
        return failure_set(failure, error,
                           "does not fit: it has %s and the cache holds %s; preload less, or mount "
                           "with a larger --size",
                           units_size(client->figures.bytes).text,
                           units_size(usage.limit_bytes).text);
}
