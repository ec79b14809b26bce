#include "call.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json_name.h"
#include "base/log.h"
#include "base/protocol.h"
#include "base/table.h"
#include "output.h"

#define SILENCE_SECONDS 30
#define MAX_REPEATS 20
#define PAUSE_NS (100 * MILLISECOND_NS)
#define BUSY_PATIENCE_NS (30 * SECOND_NS)

struct exchange {
        const struct call *call;
        char *line;
        size_t length;
        struct table heard; /* hashes of the lines passed on, which a repeat sends again */
        json_t *answer;
};

int call_connect(const struct mount_entry *mount, struct ucred *keeper)
{
        return protocol_connect(mount, SILENCE_SECONDS, keeper);
}

/* Returns 1 the first time. */
static int remember(struct table *heard, const char *line)
{
        uint64_t hash = hash_bytes(line, strlen(line), 0);
        struct table_entry *entry;

        if (table_find(heard, hash))
                return 0;
        entry = malloc(sizeof(*entry));
        if (!entry)
                return -ENOMEM;
        table_insert(heard, entry, hash);
        return 1;
}

static void exchange_clear(struct exchange *exchange)
{
        for (struct table_entry *next, *at = table_step(&exchange->heard, NULL); at; at = next) {
                next = table_step(&exchange->heard, at);
                table_remove(&exchange->heard, at);
                free(at);
        }
        table_clear(&exchange->heard);
        json_decref(exchange->answer);
        free(exchange->line);
}

/* If the daemon has stopped listening, its reason or its silence follows. */
static void send_payload(const struct call *call, int fd)
{
        for (size_t sent = 0; sent < call->payload_bytes;) {
                ssize_t count =
                        send(fd, call->payload + sent, call->payload_bytes - sent, MSG_NOSIGNAL);

                if (count < 0 && errno != EINTR)
                        return;
                sent += (size_t)MAX(count, 0);
        }
}

static int hear(struct exchange *exchange, int fd, const char *line)
{
        AUTO_JSON json_t *message = json_loads(line, 0, NULL);
        const char *kind = json_object_iter_key(json_object_iter(message));
        int fresh;

        if (!kind)
                return -EBADMSG;
        if (strcmp(kind, "result") == 0 || strcmp(kind, "error") == 0) {
                exchange->answer = take_pointer(&message);
                return 0;
        }
        if (strcmp(kind, "ready") == 0) {
                send_payload(exchange->call, fd);
                return 0;
        }
        fresh = strcmp(kind, "progress") == 0 ? 1 : remember(&exchange->heard, line);
        if (fresh > 0 && exchange->call->heard)
                exchange->call->heard(exchange->call->context, kind,
                                      json_object_get(message, kind));
        return MIN(fresh, 0);
}

/* Gives -ECONNRESET if the stream ends before the answer, and -EAGAIN after too long a silence. */
static int read_answer(struct exchange *exchange, int fd)
{
        char buffer[16 * PROTOCOL_MAX_REQUEST_BYTES];
        size_t used = 0;

        while (used < sizeof(buffer)) {
                ssize_t count = recv(fd, buffer + used, sizeof(buffer) - used, 0);
                char *line = buffer, *end;

                if (count < 0 && errno == EINTR)
                        continue;
                if (count <= 0)
                        return count < 0 ? -errno : -ECONNRESET;
                used += (size_t)count;
                for (; (end = memchr(line, '\n', used - (size_t)(line - buffer))); line = end + 1) {
                        int error;

                        *end = '\0';
                        error = hear(exchange, fd, line);
                        if (error < 0 || exchange->answer)
                                return error;
                }
                used -= (size_t)(line - buffer);
                memmove(buffer, line, used);
        }
        return -EBADMSG;
}

static int attempt(struct exchange *exchange)
{
        struct ucred keeper;
        AUTO_CLOSE int fd = call_connect(exchange->call->location->mount, &keeper);

        json_decref(take_pointer(&exchange->answer));
        if (fd < 0)
                return fd;
        /* A daemon that refuses us may have closed already. Its reason is still there to read. */
        if (send(fd, exchange->line, exchange->length, MSG_NOSIGNAL) < 0 && errno != EPIPE &&
            errno != ECONNRESET)
                return -errno;
        return read_answer(exchange, fd);
}

static enum exit_code complain_of_daemon(const char *mountpoint, int error)
{
        switch (-error) {
        case ECONNREFUSED:
                return complain(EXIT_NO_MOUNT,
                                "%s: its daemon is gone; run emberfs unmount, then mount again",
                                mountpoint);
        case ENOENT:
                return complain(EXIT_NO_MOUNT,
                                "%s: its daemon has no control socket here; in a container, share "
                                "/run/emberfs",
                                mountpoint);
        case EAGAIN:
                return complain(
                        EXIT_NO_MOUNT,
                        "%s: its daemon has not answered for %d seconds; see the system log",
                        mountpoint, SILENCE_SECONDS);
        case EACCES:
                return complain(
                        EXIT_FAILED,
                        "%s: the mount is private; its owner can share it with --allow-other",
                        mountpoint);
        case EPERM:
                return complain(EXIT_NO_MOUNT,
                                "%s: its control socket belongs to another user; remove that and "
                                "mount again",
                                mountpoint);
        case ECONNRESET:
                return complain(EXIT_FAILED,
                                "%s: the worker ended before it answered; see the system log",
                                mountpoint);
        default:
                return complain(EXIT_FAILED, "%s: cannot talk to its daemon: %s; try again",
                                mountpoint, error_text(error));
        }
}

/* Repeats the request while the daemon is busy, or its worker restarts. */
static int persist(struct exchange *exchange)
{
        int64_t deadline_ns = clock_monotonic_ns() + BUSY_PATIENCE_NS;

        for (unsigned repeats = 0;; clock_sleep(PAUSE_NS)) {
                int error = attempt(exchange);
                bool busy =
                        number_at(json_object_get(exchange->answer, "error"), "errno") == EAGAIN;
                bool restarted = (error == -ECONNRESET && exchange->call->repeatable) ||
                                 (error == -EAGAIN && exchange->call->outlasts_silence);

                if (busy ? clock_monotonic_ns() > deadline_ns
                         : !restarted || ++repeats > MAX_REPEATS)
                        return error;
        }
}

enum exit_code call_daemon(const struct call *call, json_t **result)
{
        AUTO_JSON json_t *request =
                json_pack("{siss}", "version", PROTOCOL_VERSION, "request", call->request);
        __attribute__((cleanup(exchange_clear))) struct exchange exchange = {.call = call};
        const json_t *refusal;
        int error;

        if (!call->fields || json_object_update(request, call->fields) == 0)
                exchange.line = protocol_line(request, &exchange.length);
        if (!exchange.line)
                return output_no_memory();
        error = persist(&exchange);
        output_progress_clear();
        if (error < 0)
                return complain_of_daemon(call->location->mount->mountpoint, error);
        refusal = json_object_get(exchange.answer, "error");
        if (refusal)
                return complain(number_at(refusal, "errno") == ENOSPC ? EXIT_NOT_CACHED
                                                                      : EXIT_FAILED,
                                "%s: %s", call->subject, text_at(refusal, "message"));
        *result = json_incref(json_object_get(exchange.answer, "result"));
        return EXIT_DONE;
}
