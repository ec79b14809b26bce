#include "keeping.h"
#include "notify.h"
#include "opening.h"
#include "operations.h"
#include "origin.h"
#include "parking.h"
#include "release.h"
#include "vanished.h"

static int answer(struct call *call, struct handle *handle, const struct open_reply *reply)
{
        if (session_reply_open(call->request, reply) < 0)
                release_handle(call->filesystem, handle);
        return ANSWERED;
}

/* Answers with a handle that exists already: this request's own, from an earlier worker, or the
 * one that the caller's first try parked. Returns 0 if there is none. */
static int resume(struct call *call, int open_flags)
{
        struct open_reply reply;
        struct handle *handle = NULL;
        {
                AUTO_LOCK_TABLES(call->filesystem);
                if (request_is_replayed())
                        handle = handles_find_request(call->tables, request_unique());
                if (handle && handle->node != call->node)
                        return -ESTALE;
                if (!handle)
                        handle = parking_find_node(call, open_flags);
                if (!handle)
                        return 0;
                if (handle->record->state == HANDLE_PARKED)
                        handle_unpark(handle, request_unique());
                reply = opening_describe(call->tables, handle);
        }
        return answer(call, handle, &reply);
}

static int open_by_name(struct opening *opening, enum placement placement)
{
        struct call *call = opening->call;
        struct route *route = &opening->route;

        int r = route_begin(route, call->filesystem, call->file, NULL);
        while (r == 0) {
                r = opening_acquire(opening);
                /* Another file under the name will do, but not before the hard links are tried. */
                if (r == 0 && !route_reached(route, &opening->handle->record->status) &&
                    (placement == PLACE_HERE || !route->last))
                        r = -ESTALE;
                if (r == 0)
                        r = opening_place(opening, placement);
                if (r == 0)
                        break;
                opening_reset(opening);
                if (route_retry(route, r == -EAGAIN ? -ESTALE : r))
                        r = 0;
                else if (r == -EAGAIN)
                        r = route_begin(route, call->filesystem, call->file, NULL);
        }
        return r;
}

/* For a caller that holds the node, not a name. */
static int open_in_place(struct opening *opening)
{
        struct call *call = opening->call;
        struct handle *model = origin_pick_handle(call->filesystem, call->node);

        if (!model)
                return open_by_name(opening, PLACE_HERE);

        int r = opening_acquire_like(opening, model);
        if (r == 0)
                r = opening_place(opening, PLACE_HERE);
        release_reference(call->filesystem, model);
        return r;
}

static bool is_open(struct call *call)
{
        AUTO_LOCK_TABLES(call->filesystem);
        return call->node->first_handle != 0;
}

static bool is_named(struct call *call)
{
        AUTO_LOCK_TABLES(call->filesystem);
        return file_is_named(call->tables, call->file);
}

static int open_file(struct call *call, int open_flags)
{
        struct opening opening;

        vanished_end(call);
        int r = resume(call, open_flags);
        if (r != 0)
                return r;

        keeping_await(call, call->file);
        bool second_try = parking_abandon(call);
        r = opening_begin(&opening, call, open_flags);
        if (r < 0)
                return r;
        r = second_try ? open_in_place(&opening) : open_by_name(&opening, PLACE_OR_PARK);
        if ((r == -ENOENT || r == -ESTALE) && !second_try && !is_named(call) && is_open(call))
                r = open_in_place(&opening);

        if (r == 0 && !opening.handle) {
                r = -ESTALE;
        } else if (r == 0) {
                if (opening.attributes_changed)
                        notify_attributes(call->filesystem, node_index(call->tables, call->node));
                r = answer(call, take_pointer(&opening.handle), &opening.reply);
        } else if (r == -ENOENT) {
                /* If the name is still known, the kernel's is out of date too. */
                r = is_named(call) ? -ESTALE : vanished_answer(call);
        }
        /* Answered first, since closing a source file takes a round trip. */
        if (r != ANSWERED)
                fuse_reply_err(call->request, -r);
        opening_end(&opening);
        return ANSWERED;
}

static void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
        int64_t started_ns = clock_monotonic_ns();
        struct call call;

        if (!call_enter(&call, request, id, NULL))
                return;
        call_leave(&call, open_file(&call, info->flags));
        latency_record(&call.filesystem->cache->counters->latencies[LATENCY_OPEN],
                       clock_monotonic_ns() - started_ns);
}

void open_add_operations(struct fuse_lowlevel_ops *operations)
{
        operations->open = on_open;
}
