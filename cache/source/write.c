/* Writes, syncs and locks on an open source file. */
#include "cache/source_change.h"

#include <sys/file.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "call.h"

/* An offset of -1 is the descriptor's own. */
static ssize_t write_once(struct call *call, const char *data, size_t length, off_t offset,
                          int flags)
{
        struct iovec vector = {(void *)data, length};
        ssize_t count =
                call_count(call, TEMP_FAILURE_RETRY(pwritev2(call->fd, &vector, 1, offset, flags)));

        if (count > 0)
                counter_add(call->source->counters, COUNTER_SOURCE_WRITE_BYTES, (uint64_t)count);
        return count == 0 && length > 0 ? -EIO : count;
}

static ssize_t write_at(struct call *call, const char *data, size_t length, uint64_t offset)
{
        size_t done = 0;

        while (done < length) {
                ssize_t count =
                        write_once(call, data + done, length - done, (off_t)(offset + done), 0);

                if (count < 0)
                        return done > 0 ? (ssize_t)done : count;
                done += (size_t)count;
        }
        return (ssize_t)done;
}

/* A short append is not continued: the rest might land after someone else's bytes. */
static ssize_t write_at_end(struct call *call, const char *data, size_t length, uint64_t *landed)
{
        AUTO_LOCK(&call->file->position_lock);
        ssize_t count = write_once(call, data, length, -1, RWF_APPEND);

        if (count > 0)
                *landed = (uint64_t)(lseek(call->fd, 0, SEEK_CUR) - count);
        return count;
}

/* Under O_APPEND, pwrite() ignores its offset. */
static ssize_t write_despite_append(struct call *call, const char *data, size_t length,
                                    uint64_t offset)
{
        AUTO_LOCK(&call->file->position_lock);

        if (fcntl(call->fd, F_SETFL, call->file->flags & ~O_APPEND) < 0)
                return call_error(call);

        ssize_t count = write_at(call, data, length, offset);
        (void)fcntl(call->fd, F_SETFL, call->file->flags);
        return count;
}

ssize_t source_file_write(struct source_file *file, const void *data, size_t length,
                          uint64_t offset, bool append, uint64_t *landed)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_transfer(&call, file);

        *landed = offset;
        if (result < 0)
                return result;
        if (append)
                return write_at_end(&call, data, length, landed);
        if (offset > INT64_MAX)
                return -EINVAL;
        if (file->flags & O_APPEND)
                return write_despite_append(&call, data, length, offset);
        return write_at(&call, data, length, offset);
}

int source_file_allocate(struct source_file *file, int mode, uint64_t offset, uint64_t length)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_as_opener(&call, file);

        if (result < 0)
                return result;
        return call_status(&call, fallocate(call.fd, mode, (off_t)offset, (off_t)length));
}

ssize_t source_file_copy(struct source_file *from, uint64_t from_offset, struct source_file *to,
                         uint64_t to_offset, size_t length)
{
        AUTO_CALL struct call call = {0};
        off_t read_offset = (off_t)from_offset;
        off_t write_offset = (off_t)to_offset;
        int result = call_begin_transfer(&call, to);

        if (result < 0)
                return result;

        ssize_t count = call_count(
                &call, copy_file_range(from->fd, &read_offset, to->fd, &write_offset, length, 0));
        if (count > 0)
                counter_add(to->source->counters, COUNTER_SOURCE_WRITE_BYTES, (uint64_t)count);
        return count;
}

int source_file_sync(struct source_file *file, bool data_only)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_as_opener(&call, file);

        if (result < 0)
                return result;
        return call_status(&call, data_only ? fdatasync(call.fd) : fsync(call.fd));
}

int source_file_flush(struct source_file *file)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_as_opener(&call, file);

        if (result < 0)
                return result;

        /* A filesystem flushes at each close, not only at the last. */
        int duplicate = dup(call.fd);
        return call_status(&call, duplicate < 0 ? duplicate : close(duplicate));
}

int source_file_flock(struct source_file *file, int operation)
{
        AUTO_CALL struct call call = {0};
        int result = call_begin_as_opener(&call, file);

        return result < 0 ? result : call_status(&call, flock(call.fd, operation | LOCK_NB));
}

int source_file_lock(struct source_file *file, int command, struct flock *lock)
{
        AUTO_CALL struct call call = {0};

        if (command != F_OFD_SETLK && command != F_OFD_GETLK)
                return -EINVAL;

        int result = call_begin_as_opener(&call, file);
        if (result < 0)
                return result;
        lock->l_pid = 0;
        result = call_status(&call, fcntl(call.fd, command, lock));
        return result == -EACCES ? -EAGAIN : result;
}
