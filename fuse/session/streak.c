#include "streak.h"

#include "base/macros.h"

/* A read in step scores 1. A stray delay costs a few, so only a second caller ends a streak. */
#define SCORE_TO_BEGIN 16
#define MAX_SCORE 32
#define PENALTY 4
#define MAX_READ_BYTES (16 * KIB)
/* From one request to the next. A slower disk or job has little to gain. */
#define MAX_PERIOD_NS (MILLISECOND_NS / 2)

static bool is_small_read(const struct fuse_in_header *request)
{
        return request->opcode == FUSE_READ &&
               ((const struct fuse_read_in *)(request + 1))->size <= MAX_READ_BYTES;
}

void streak_note(struct streak *streak, const struct fuse_in_header *request, bool is_alone,
                 int64_t now_ns)
{
        if (!is_small_read(request))
                streak->score = 0;
        else if (is_alone && now_ns - streak->last_ns < MAX_PERIOD_NS)
                streak->score = MIN(streak->score + 1, MAX_SCORE);
        else
                streak->score -= MIN(streak->score, PENALTY);
        streak->last_ns = now_ns;
}

void streak_check(struct streak *streak, int64_t now_ns)
{
        if (now_ns - streak->last_ns >= STREAK_CHECK_NS)
                streak->score = 0;
}

bool streak_is_on(const struct streak *streak)
{
        return streak->score >= SCORE_TO_BEGIN;
}
