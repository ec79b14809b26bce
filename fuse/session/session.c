/* Joins libfuse to the keeper's connection, and speaks what libfuse is too old for. */
#include "fuse/session.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "crew.h"

struct session {
        int device_fd; /* The keeper's, which stays open. */
        uint32_t protocol_minor;
        const char *passthrough_refusal;
        struct fuse_session *libfuse;
        struct crew *crew;
};

PRINTF_LIKE(2, 0)
static void log_for_libfuse(enum fuse_log_level level, const char *format, va_list arguments)
{
        char text[512];

        vsnprintf(text, sizeof(text), format, arguments);
        log_line((int)level, "%.*s", (int)strcspn(text, "\n"), text);
}

static int attach_libfuse(struct session *session, const struct handshake *handshake,
                          const struct fuse_lowlevel_ops *operations, void *userdata)
{
        char *words[] = {"emberfsd", NULL};
        struct fuse_args arguments = FUSE_ARGS_INIT(1, words);
        struct protocol_init_request request = handshake->request;
        const struct fuse_buf buffer = {.mem = &request, .size = sizeof(request)};
        /* libfuse closes the one that it is given. */
        AUTO_CLOSE int fd = fcntl(session->device_fd, F_DUPFD_CLOEXEC, 0);
        char path[32];

        if (fd < 0)
                return -errno;
        fuse_set_log_func(log_for_libfuse);
        session->libfuse = fuse_session_new(&arguments, operations, sizeof(*operations), userdata);
        fuse_opt_free_args(&arguments);
        snprintf(path, sizeof(path), "/dev/fd/%d", fd);
        if (!session->libfuse || fuse_session_mount(session->libfuse, path) < 0)
                return -ENOMEM;
        take_fd(&fd);
        /* libfuse runs nothing before it has seen INIT. The kernel ignores its answer. */
        fuse_session_process_buf(session->libfuse, &buffer);
        return fuse_session_exited(session->libfuse) ? -EPROTO : 0;
}

static const char *judge_passthrough(struct session *session, const struct handshake *handshake)
{
        if (!(handshake->offered_flags & PROTOCOL_PASSTHROUGH))
                return "the kernel does not offer it; it needs Linux 6.9 with "
                       "CONFIG_FUSE_PASSTHROUGH";
        if (!(handshake->agreed_flags & PROTOCOL_PASSTHROUGH))
                return "turned off by --no-passthrough";
        /* The kernel checks the privilege before the descriptor. */
        if (session_backing_open(session, -1) == -EPERM)
                return "it needs CAP_SYS_ADMIN; mount as root";
        return NULL;
}

int session_create(struct region *region, const struct fuse_lowlevel_ops *operations,
                   void *userdata, struct session **session, struct failure *failure)
{
        const struct handshake *handshake = handshake_of(region);
        struct session *made = calloc(1, sizeof(*made));
        int result = -ENOMEM;

        if (made) {
                made->device_fd = handshake->device_fd;
                made->protocol_minor = handshake->request.minor;
                made->passthrough_refusal = judge_passthrough(made, handshake);
                result = attach_libfuse(made, handshake, operations, userdata);
        }
        if (result == 0) {
                made->crew = crew_create(region, made->device_fd, made->libfuse);
                result = made->crew ? 0 : -ENOMEM;
        }
        if (result < 0) {
                session_destroy(made);
                return failure_set(failure, result,
                                   "cannot take up the FUSE connection: %s; check the limits on "
                                   "memory and open files",
                                   error_text(result));
        }
        *session = made;
        return 0;
}

int session_start(struct session *session, void (*ended)(void *context), void *context)
{
        return crew_start(session->crew, ended, context);
}

bool session_stop(struct session *session, int64_t patience_ns)
{
        return crew_stop(session->crew, patience_ns);
}

void session_destroy(struct session *session)
{
        if (!session)
                return;
        crew_destroy(session->crew);
        if (session->libfuse)
                fuse_session_destroy(session->libfuse);
        free(session);
}

struct fuse_session *session_libfuse(struct session *session)
{
        return session->libfuse;
}

int session_expire_name(struct session *session, uint64_t parent, const char *name)
{
        size_t length = strlen(name);
        struct {
                struct protocol_name_notice head;
                char name[PATH_MAX];
        } notice;

        if (length >= sizeof(notice.name))
                return -ENAMETOOLONG;
        notice.head = (struct protocol_name_notice){
                .parent = parent,
                .name_length = length,
                .flags =
                        session->protocol_minor >= PROTOCOL_EXPIRE_MINOR ? PROTOCOL_EXPIRE_ONLY : 0,
        };
        memcpy(notice.name, name, length + 1);
        return protocol_send(session->device_fd, 0, FUSE_NOTIFY_INVAL_ENTRY, &notice,
                             sizeof(notice.head) + length + 1);
}

const char *session_passthrough_refusal(struct session *session)
{
        return session->passthrough_refusal;
}

int session_backing_open(struct session *session, int fd)
{
        const struct protocol_backing backing = {.fd = fd};
        int id = ioctl(session->device_fd, PROTOCOL_BACKING_OPEN, &backing);

        return id < 0 ? -errno : id;
}

void session_backing_close(struct session *session, int backing_id)
{
        ioctl(session->device_fd, PROTOCOL_BACKING_CLOSE, &backing_id);
}

int session_reply_open(fuse_req_t request, const struct open_reply *reply)
{
        struct protocol_open_reply body = {
                .handle = reply->handle,
                .flags = reply->no_flush ? PROTOCOL_OPEN_NO_FLUSH : 0,
                .backing_id = reply->backing_id,
        };

        /* With passthrough, the kernel fails an open that keeps the cache, and direct I/O would
         * bring the reads back here. */
        if (reply->backing_id != 0)
                body.flags |= PROTOCOL_OPEN_PASSTHROUGH;
        else
                body.flags |= (reply->keep_cache ? FOPEN_KEEP_CACHE : 0) |
                              (reply->direct_io ? FOPEN_DIRECT_IO : 0);
        return fuse_reply_buf(request, (const char *)&body, sizeof(body));
}
