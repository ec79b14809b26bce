/* Which metrics there are. */
#pragma once

#include "page.h"

struct cache;
struct filesystem;

/* Appends them all. Never waits for the source or a disk. Gives only -ENOMEM. */
int families_write(struct cache *cache, struct filesystem *filesystem, struct evbuffer *text);
