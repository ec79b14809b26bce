/* The process that shares a worker's descriptor table, so that the table outlives the worker. */
#pragma once

#include "../contract.h"

/* For a worker's main thread. The holder is the keeper's child, and starts the next worker with
 * these arguments. */
int holder_start(struct contract *contract, char *const arguments[]);
/* Turns a new child of the keeper into a worker. */
_Noreturn void holder_become_worker(struct contract *contract, char *const arguments[]);
/* Closes every descriptor below that number. One on a hung source may block, so those come last. */
void holder_close_all(unsigned descriptor_room);
