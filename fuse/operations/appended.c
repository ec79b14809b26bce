/* The request's note holds the last end of the file that this node knew. Other nodes may have
 * appended before or after the earlier worker, so its bytes are looked for in all that follows.
 * The same bytes from another node cannot be told from them. */
#include "appended.h"

#include <string.h>

#include "base/log.h"

/* A kill cuts a write short at a page of the file, or after a whole transfer to a server. */
#define CUT_BYTES (4 * KIB)

struct search {
        const char *data;
        size_t length;
        uint64_t from, end; /* in the file */
        uint64_t start;     /* of what was found */
};

/* How much of the data's beginning the file ends with, where a kill could have left just that. */
static size_t find_cut(const struct search *search, const char *window, size_t count)
{
        size_t least = search->end % CUT_BYTES == 0 ? 1 : CUT_BYTES;

        for (size_t kept = MIN(count, search->length - 1); kept >= least; kept--)
                if (memcmp(window + count - kept, search->data, kept) == 0)
                        return kept;
        return 0;
}

/* From the end backwards, where the bytes most likely are. Windows overlap by the data's length. */
static ssize_t find(struct search *search, struct source_file *file)
{
        size_t room = search->length + MIB;
        AUTO_FREE char *window = malloc(room);
        size_t cut = 0;

        if (!window)
                return -ENOMEM;
        for (uint64_t end = search->end;; end -= MIB) {
                size_t wanted = MIN(room, end - search->from);
                ssize_t count = source_file_read(file, window, wanted, end - wanted);

                if (count < 0)
                        return count;

                const char *found = memmem(window, (size_t)count, search->data, search->length);
                if (found) {
                        search->start = end - wanted + (uint64_t)(found - window);
                        return (ssize_t)search->length;
                }
                if (end == search->end && (size_t)count == wanted)
                        cut = find_cut(search, window, wanted);
                if (end - wanted == search->from)
                        break;
        }
        search->start = search->end - cut;
        return (ssize_t)cut;
}

static ssize_t search_source(struct call *call, struct search *search)
{
        AUTO_SOURCE_FILE struct source_file *readable = NULL;
        int r = source_file_reopen(call->handle->file, &call->caller, O_RDONLY, &readable);

        return r < 0 ? r : find(search, readable);
}

static size_t judge(struct call *call, struct search *search)
{
        struct stat status;

        if (source_file_stat(call->handle->file, &status) < 0 ||
            (uint64_t)status.st_size <= search->from)
                return 0;
        search->end = (uint64_t)status.st_size;

        ssize_t count = search_source(call, search);
        if (count >= 0)
                return (size_t)count;
        log_warning(
                "cannot read inode %ju to see whether an append was made: %s; going by its size",
                (uintmax_t)status.st_ino, error_text((int)count));
        search->start = search->from;
        return search->end - search->from == search->length ? search->length : 0;
}

size_t appended_already(struct call *call, const char *data, size_t length, uint64_t offset,
                        uint64_t *start)
{
        uint64_t note[REQUEST_NOTE_WORDS] = {0};

        if (request_is_replayed() && request_note_read(note)) {
                struct search search = {.data = data, .length = length, .from = note[0]};
                size_t count = length > 0 ? judge(call, &search) : 0;

                *start = search.start;
                return count;
        }

        /* Asking the source for the size would make NFS flush before every append. */
        pthread_mutex_lock(&call->tables->mutex);
        note[0] = MAX(call->node->size_bytes, offset);
        pthread_mutex_unlock(&call->tables->mutex);
        request_note_write(note);
        return 0;
}
