/* The process that does all the work. First start, restart and upgrade are the same to it. */
#pragma once

/* arguments are those of main(): the program, --worker, the region's descriptor and, for ps, the
 * mount point. Returns the exit code. */
int worker_main(char *arguments[]);
