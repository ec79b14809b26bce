/* A preload's progress: a bar on a terminal, and elsewhere a plain line now and then. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Set the first, and zero the rest. */
struct progress {
        bool no_lines;    /* Standard output is for JSON. */
        int64_t begun_ns; /* when bytes were first seen to be missing */
        uint64_t begun_bytes;
        int64_t next_line_ns;
};

void progress_show(struct progress *progress, const json_t *figures);
