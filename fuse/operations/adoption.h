#pragma once

#include "call.h"

/* Gives the handles that an earlier worker left their descriptors and lent copies again. Runs
 * before any request does. */
int adoption_run(struct filesystem *filesystem);
