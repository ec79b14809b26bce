/* From a configuration file to the mount that was made with it. */
#pragma once

#include "location.h"

#define CONFIG_OPTION                                                                              \
        {                                                                                          \
                .name = "config", .placeholder = "FILE",                                           \
                .help = "Instead of MOUNTPOINT: the mount that was made with this file"            \
        }

/* As location_find(), for a command with [MOUNTPOINT] and CONFIG_OPTION. */
enum exit_code configured_find(const struct mount_table *table, const struct invocation *invocation,
                               struct location *location);
