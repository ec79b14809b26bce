/* The small process that mounts, and holds all that must outlive a worker. */
#pragma once

#include "base/settings.h"

/* Unless the settings say foreground, the keeper is a child, and the calling process returns once
 * the mount serves or has failed. Returns the exit code in both. */
int keeper_main(struct settings *settings);
