#include "fuse/region.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"

#define REGION_MAGIC UINT64_C(0x6e6f696765726d65)

/* A mapped region is addressed by its first bytes, which lie before the parts. */
struct region {
        uint64_t magic;
        uint64_t version;
};

#define LABEL_BYTES MIB

static const uint64_t part_bytes[REGION_PART_COUNT] = {
        [REGION_KEEPER] = MIB,           [REGION_SESSION] = 2 * GIB,
        [REGION_COUNTERS] = MIB,         [REGION_USAGE] = 16 * MIB,
        [REGION_FILES] = 2 * GIB,        [REGION_NODES] = 4 * GIB,
        [REGION_LOCKS] = 64 * MIB,       [REGION_SHORT_LINKS] = 2 * GIB,
        [REGION_MEDIUM_LINKS] = 2 * GIB, [REGION_LONG_LINKS] = 2 * GIB,
        [REGION_FULL_LINKS] = 4 * GIB,   [REGION_HANDLES] = 256 * MIB,
};

static uint64_t part_offset(enum region_part part)
{
        uint64_t offset = LABEL_BYTES;

        for (unsigned earlier = 0; earlier < part; earlier++)
                offset += part_bytes[earlier];
        return offset;
}

static uint64_t region_bytes(void)
{
        return part_offset(REGION_PART_COUNT);
}

int region_create(void)
{
        const struct region label = {.magic = REGION_MAGIC, .version = REGION_VERSION};
        AUTO_CLOSE int fd = memfd_create("emberfs-region", MFD_CLOEXEC);

        if (fd < 0 || ftruncate(fd, (off_t)region_bytes()) < 0 ||
            pwrite(fd, &label, sizeof(label), 0) < 0)
                return -errno;
        return take_fd(&fd);
}

int region_map(int fd, struct region **region, struct failure *failure)
{
        struct region label;
        struct stat status;
        void *memory;

        if (pread(fd, &label, sizeof(label), 0) != sizeof(label) || label.magic != REGION_MAGIC ||
            fstat(fd, &status) < 0)
                return failure_set(failure, -EINVAL,
                                   "descriptor %d is not a keeper's shared memory; "
                                   "start the daemon with 'emberfs mount'",
                                   fd);
        if (label.version != REGION_VERSION || (uint64_t)status.st_size < region_bytes())
                return failure_set(failure, -EPROTO,
                                   "the running mount's shared memory has format %ju, and this "
                                   "program knows format %d; unmount and mount again",
                                   (uintmax_t)label.version, REGION_VERSION);

        memory = mmap(NULL, region_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd,
                      0);
        if (memory == MAP_FAILED)
                return failure_set(failure, -errno,
                                   "cannot map %ju GiB of address space: %s; raise 'ulimit -v'",
                                   (uintmax_t)howmany(region_bytes(), GIB), error_text(errno));
        /* A core dump would touch every page, and hold up the restart meanwhile. */
        madvise(memory, region_bytes(), MADV_DONTDUMP);
        *region = memory;
        return 0;
}

void *region_part(struct region *region, enum region_part part, size_t *size_bytes)
{
        if (size_bytes)
                *size_bytes = part_bytes[part];
        return (char *)region + part_offset(part);
}
