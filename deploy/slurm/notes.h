/* What a job's prolog and steps, which are separate processes, tell one another on one node.
 * Only root can reach the notes. One that cannot be kept costs a line of output and no more. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "text.h"

enum note {
        NOTE_NODE,     /* The node's name. Only a job that asked for a preload has this. */
        NOTE_FAILURES, /* Lines that the job has yet to be shown. */
        NOTE_SCRIPT,   /* The job's script runs here, and will outlast its other steps. */
        NOTE_SUMMARY,  /* The last one shown. */
        NOTE_COUNT,
};

int notes_write(uint32_t job, enum note note, const char *text);
/* Returns whether there is such a note. */
bool notes_read(uint32_t job, enum note note, char text[TEXT_BYTES]);
/* Reads and removes it. Of several callers, one gets true. */
bool notes_take(uint32_t job, enum note note, char text[TEXT_BYTES]);
void notes_forget(uint32_t job);
