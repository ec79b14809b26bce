/* Prometheus's text format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cache/latency.h"

#define PAGE_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct evbuffer;

enum page_type {
        PAGE_COUNTER,
        PAGE_GAUGE,
        PAGE_HISTOGRAM,
};

struct page {
        struct evbuffer *text;
        char family[128];
        bool is_incomplete; /* Memory ran out, so the text must not be sent. */
};

/* Names and values in turn. A value may hold any bytes. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Begins a family. Its name gets our prefix, and a counter's gets "_total". */
void page_family(struct page *page, const char *name, enum page_type type, const char *help);
/* These add to the family that was begun last. labels may be NULL. */
void page_sample(struct page *page, const char *const *labels, uint64_t value);
void page_histogram(struct page *page, const char *const *labels, const struct latency *latency);
