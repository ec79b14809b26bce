#include "tree_requests.h"

#include <errno.h>

#include "base/json_name.h"
#include "base/log.h"
#include "base/path_walk.h"
#include "fuse/filesystem.h"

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
        case ECANCELED:
                return "it was cancelled; run it again to go on";
        case EBUSY:
        case ESTALE:
                return "it keeps changing on the source; try again once it is written";
        case EBADMSG:
                return "its cached copy was damaged and is dropped; restart jobs that have it "
                       "open, and check the cache's disk";
        case EMEDIUMTYPE:
                return "a rule bypasses it; see emberfs policy explain, or use --pin";
        default:
                return error_text(error);
        }
}

json_t *tree_requests_failure(const char *path, int error)
{
        return json_pack("{sosiss}", "path", json_name(path), "errno", abs(error), "message",
                         explain(error));
}

static void on_failed(void *context, const char *path, int error)
{
        client_send(context, "failure", tree_requests_failure(path, error));
}

static void on_cached(void *context, const char *path, uint64_t size_bytes, uint64_t cached_bytes)
{
        client_send(context, "file",
                    json_pack("{sosIsI}", "path", json_name(path), "bytes", (json_int_t)size_bytes,
                              "cached_bytes", (json_int_t)cached_bytes));
}

/* A client cannot follow the symlinks on the way to its tree: it makes no call on the mount. */
static bool read_link_with(struct client *client, unsigned flags, const char *path, char *text)
{
        struct metadata *metadata = client->cache->metadata;
        struct attributes attributes;

        return metadata_stat(metadata, &client->caller, path, 0, &attributes) == 0 &&
               S_ISLNK(attributes.status.st_mode) &&
               metadata_readlink(metadata, &client->caller, path, flags, text, PATH_BYTES) == 0;
}

static bool read_link(void *client, const char *path, char text[PATH_BYTES])
{
        return read_link_with(client, 0, path, text);
}

static bool read_link_afresh(void *client, const char *path, char text[PATH_BYTES])
{
        return read_link_with(client, METADATA_FRESH, path, text);
}

static int resolve(struct client *client, bool afresh, char path[PATH_BYTES])
{
        const struct path_links links = {
                .read = afresh ? read_link_afresh : read_link,
                .context = client,
                .mountpoint = client->cache->settings->mountpoint,
        };

        return path_walk(path, client->request.path, &links);
}

int tree_requests_resolve(struct client *client, char path[PATH_BYTES])
{
        return resolve(client, false, path);
}

int tree_requests_look_up(struct client *client, char path[PATH_BYTES],
                          struct attributes *attributes, struct failure *failure)
{
        int error = resolve(client, false, path);

        if (error == 0)
                error = metadata_stat(client->cache->metadata, &client->caller, path, 0,
                                      attributes);
        return error < 0 ? failure_set(failure, error, "%s", explain(error)) : 0;
}

struct tree_request tree_requests_describe(struct client *client, const char *path,
                                           struct failure *failure)
{
        return (struct tree_request){
                .path = path,
                .caller = &client->caller,
                .cancelled = &client->cancelled,
                .failed = on_failed,
                .cached = client->request.list ? on_cached : NULL,
                .context = client,
                .job = client->request.job[0] ? client->request.job : NULL,
                .lease_ns = client->request.lease_seconds * SECOND_NS,
                .failure = failure,
        };
}

/* path starts as "/", and gets the tree that the request's path leads to, or "". */
static int operate(struct client *client, tree_operation *operation, bool afresh,
                   char path[PATH_BYTES], struct failure *failure)
{
        const struct tree_request request = tree_requests_describe(client, path, failure);
        int error = resolve(client, afresh, path);

        if (error == 0)
                return operation(client->cache, &request, &client->figures);
        path[0] = '\0';
        return error;
}

int tree_requests_conclude(struct client *client, int error, json_t **result,
                           struct failure *failure)
{
        if (error < 0)
                return failure->text[0] ? error : failure_set(failure, error, "%s", explain(error));
        *result = client_figures(client);
        return 0;
}

int tree_requests_status(struct client *client, json_t **result, struct failure *failure)
{
        char path[PATH_BYTES] = "/";

        return tree_requests_conclude(client, operate(client, trees_status, false, path, failure),
                                      result, failure);
}

int tree_requests_pin(struct client *client, json_t **result, struct failure *failure)
{
        char path[PATH_BYTES] = "/";

        return tree_requests_conclude(client, operate(client, trees_pin, false, path, failure),
                                      result, failure);
}

int tree_requests_evict(struct client *client, json_t **result, struct failure *failure)
{
        char path[PATH_BYTES] = "/";
        int error = operate(client, trees_evict, false, path, failure);

        /* The kernel holds on to the cache files of closed files, and so to their space. */
        if (client->figures.files > 0)
                filesystem_invalidate(client->filesystem, path);
        return tree_requests_conclude(client, error, result, failure);
}

int tree_requests_verify(struct client *client, json_t **result, struct failure *failure)
{
        char path[PATH_BYTES] = "/";
        int error = operate(client, trees_verify, false, path, failure);

        if (client->figures.damaged_files > 0)
                filesystem_invalidate(client->filesystem, path);
        return tree_requests_conclude(client, error, result, failure);
}

int tree_requests_refresh(struct client *client, json_t **result, struct failure *failure)
{
        char path[PATH_BYTES] = "/";
        int error = operate(client, trees_refresh, true, path, failure);

        /* Also after an error: the tree may be gone, or checked in part. */
        if (error != -EACCES) {
                filesystem_invalidate(client->filesystem, client->request.path);
                if (path[0] && !path_is_within(path, client->request.path))
                        filesystem_invalidate(client->filesystem, path);
        }
        return tree_requests_conclude(client, error, result, failure);
}
