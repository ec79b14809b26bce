/* An open whose file lost its name between the kernel's lookup and its OPEN. After ESTALE the
 * kernel tries again, but only once, and a lock file can vanish twice. The right answer depends on
 * O_CREAT, which OPEN leaves out, so it is read from the caller's system call:
 *
 * Without it, the answer is ENOENT. With it, the answer is ESTALE and the second try is told that
 * the name is free. That leads to CREATE, which the source serves in one step either way.
 *
 * None of these needs the tables' mutex. */
#pragma once

#include "call.h"

/* Returns the errno for the OPEN. */
int vanished_answer(struct call *call);
/* Whether this caller's lookup of a regular file must find nothing. */
bool vanished_awaits_create(struct call *call);
/* Call it for each OPEN and CREATE, since the second try ends in one of them. */
void vanished_end(struct call *call);
