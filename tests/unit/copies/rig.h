/* Copies over a real source folder, store and catalog. */
#pragma once

#include "../unit.h"
#include "cache/cache.h"
#include "cache/store.h"

/* The test's own timeout ends a wait in vain. */
#define AWAIT(condition)                                                                           \
        while (!(condition))                                                                       \
        clock_sleep(2 * MILLISECOND_NS)

extern struct cache cache;

struct sample {
        char path[32];
        struct version version;
        struct source_file *file;
        struct copy *copy;
        struct read_stream stream;
};

/* The first call makes the folders, and a later one finds them as they were left. */
void rig_open(uint64_t limit_bytes);
void rig_close(void);
uint64_t rig_count(enum counter counter);
/* File data, as the store has been told and as the disk has it. */
uint64_t rig_charged_bytes(void);
uint64_t rig_allocated_bytes(void);

/* Words that tell their offset, and beyond filled_bytes a hole. */
void sample_create(struct sample *sample, uint64_t size_bytes, uint64_t filled_bytes);
const char *sample_source_path(const struct sample *sample);
/* Waits for it to settle. */
void sample_open(struct sample *sample);
void sample_close(struct sample *sample);
/* Fails the test on a wrong byte or length. */
int sample_read(struct sample *sample, uint64_t offset, size_t length);
void sample_read_all(struct sample *sample);
bool sample_lend(struct sample *sample);
/* The copy's file, for writing behind the cache's back. */
int sample_open_cache_file(struct sample *sample);

void add_reading_tests(TCase *tests);
void add_keeping_tests(TCase *tests);
