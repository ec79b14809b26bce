#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "call.h"

uint32_t source_project(struct source *source, struct caller *caller, const char *path)
{
        AUTO_SOURCE_FILE struct source_file *file = NULL;
        AUTO_CALL struct call call = {0};
        struct fsxattr attributes = {0};
        struct stat status;

        if (source_open(source, caller, path, &(struct source_opening){.flags = O_RDONLY}, &file,
                        &status) < 0 ||
            call_begin_as_opener(&call, file) < 0 ||
            ioctl(file->fd, FS_IOC_FSGETXATTR, &attributes) < 0)
                return 0;
        return attributes.fsx_projid;
}
