/* A real source folder, store and catalog around the metadata under test. */
#pragma once

#include "../unit.h"
#include "cache/metadata.h"

extern struct metadata *metadata;
/* Whoever runs the tests, and owns the files. */
extern struct caller self;

/* Unmounts first if it is mounted. The working folder is the source. */
void rig_mount(int64_t revalidate_ns);
void rig_unmount(void);
/* How many calls the source has had since this was last asked. */
uint64_t rig_calls(void);

/* Makes a FIFO, which unlike a regular file is recorded without waiting for its ctime to settle. */
void rig_node(const char *name, mode_t mode);
void rig_folder(const char *name, mode_t mode);
int rig_stat(struct caller *caller, const char *path);
/* The permission bits that the metadata reports. */
int rig_mode(const char *path);
/* The number of names, or an error. */
int rig_count(struct caller *caller, const char *path);

void add_access_tests(TCase *tests);
void add_change_tests(TCase *tests);
void add_freshness_tests(TCase *tests);
void add_memory_tests(TCase *tests);
void add_voucher_tests(TCase *tests);
