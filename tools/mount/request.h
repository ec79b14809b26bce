/* What an fstab line or mount(8) asks for, in the daemon's terms. */
#pragma once

#include "base/settings.h"

#define REQUEST_MAX_OPTIONS 128

/* Set is_sloppy, and zero the rest. */
struct request {
        bool is_sloppy; /* Unknown options are left out. */
        bool is_remount;
        bool needs_network; /* _netdev */
        /* For settings_parse() and emberfsd; ends with NULL. */
        char *arguments[REQUEST_MAX_OPTIONS + 8];
        int count;
        struct settings settings; /* What those mean, with any configuration file. */
};

/* The options are separated by commas, outside double quotes. The source may be "none" if a
 * configuration file names it. A remount is only noted. */
int request_read(struct request *request, const char *source, const char *mountpoint,
                 const char *options, struct failure *failure);
void request_clear(struct request *request);

#define AUTO_REQUEST __attribute__((cleanup(request_clear)))
