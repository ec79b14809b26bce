/* Who keeps a mount busy, from /proc alone. */
#pragma once

#include <stddef.h>

/* Writes the likes of "python (pid 12), bash (pid 7)"; "" if this user can see none. */
void users_describe(const char *mountpoint, char *text, size_t size);
