/* Replays traces through the product's eviction order, LRU and Belady's optimum, and prints the
 * share of hits as a Markdown table.
 *
 *   replay [SEED] */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "policy/eviction.h"
#include "replay_traces.h"

#define EXTENT_BYTES (1U << 20)

struct outcome {
        size_t hits;
        size_t writes;
};

static struct trace trace;

static struct outcome replay_product(struct eviction *order)
{
        static struct eviction_item items[KEY_LIMIT];
        struct eviction_group *group = eviction_default_group(order);
        struct outcome outcome = {0};
        uint32_t cached = 0;

        memset(items, 0, sizeof(items));
        for (size_t i = 0; i < trace.count; i++) {
                struct eviction_item *item = &items[trace.keys[i]];
                uint64_t now_ms = EVICTION_IDLE_MS + i;

                if (eviction_holds(item)) {
                        eviction_read(order, item, now_ms);
                        outcome.hits += i >= trace.first_counted;
                        continue;
                }
                if (cached == CACHE_EXTENTS) {
                        struct eviction_miss miss = {trace.keys[i], 0, EXTENT_BYTES};
                        struct eviction_newcomer newcomer = {
                                group, eviction_note_miss(group, &miss, now_ms), now_ms};
                        struct eviction_item *victim = eviction_next_victim(order, 0);

                        if (!eviction_gives_way(victim, &newcomer))
                                continue;
                        eviction_remove(order, victim, EXTENT_BYTES);
                        cached--;
                }
                eviction_add(group, 0, item, EXTENT_BYTES, now_ms);
                cached++;
                outcome.writes += i >= trace.first_counted;
        }
        return outcome;
}

/* Each cached extent is marked at its last read, so the first mark is the victim. */
static size_t replay_lru(void)
{
        static size_t last_read[KEY_LIMIT]; /* Plus 1; 0 if it is not cached. */
        uint32_t cached = 0;
        size_t oldest = 0;
        size_t hits = 0;

        memset(last_read, 0, sizeof(last_read));
        for (size_t i = 0; i < trace.count; i++) {
                if (last_read[trace.keys[i]]) {
                        hits += i >= trace.first_counted;
                } else if (cached < CACHE_EXTENTS) {
                        cached++;
                } else {
                        while (last_read[trace.keys[oldest]] != oldest + 1)
                                oldest++;
                        last_read[trace.keys[oldest]] = 0;
                }
                last_read[trace.keys[i]] = i + 1;
        }
        return hits;
}

/* The highest bit that is set. There is one. */
static size_t furthest(const uint64_t *bits, size_t *top_word)
{
        while (!bits[*top_word])
                --*top_word;
        return *top_word * 64 + 63 - (size_t)__builtin_clzll(bits[*top_word]);
}

/* Each cached extent is marked at its next read, so the last mark is the victim. It may be the
 * newcomer, since emberfs may refuse one too. */
static size_t replay_optimum(void)
{
        static size_t next_read[MAX_READS];
        static size_t seen[KEY_LIMIT];
        static uint64_t marks[MAX_READS / 64 + 1];
        uint32_t cached = 0;
        size_t top_word = 0;
        size_t hits = 0;

        memset(seen, 0, sizeof(seen));
        memset(marks, 0, sizeof(marks));
        for (size_t i = trace.count; i-- > 0;) {
                next_read[i] = seen[trace.keys[i]];
                seen[trace.keys[i]] = i;
        }
        for (size_t i = 0; i < trace.count; i++) {
                size_t next = next_read[i];

                if (marks[i / 64] >> i % 64 & 1) {
                        hits += i >= trace.first_counted;
                        cached--;
                }
                if (!next)
                        continue;
                marks[next / 64] |= UINT64_C(1) << next % 64;
                top_word = next / 64 > top_word ? next / 64 : top_word;
                if (++cached > CACHE_EXTENTS) {
                        size_t victim = furthest(marks, &top_word);

                        marks[victim / 64] &= ~(UINT64_C(1) << victim % 64);
                        cached--;
                }
        }
        return hits;
}

static double percent(size_t count)
{
        return 100.0 * (double)count / (double)(trace.count - trace.first_counted);
}

int main(int count, char **arguments)
{
        char *end = NULL;
        uint64_t seed = count > 1 ? strtoull(arguments[1], &end, 10) : 1;

        if (count > 2 || (end && (*end || end == arguments[1]))) {
                (void)fputs("usage: replay [SEED], where SEED is a whole number\n", stderr);
                return 2;
        }
        puts("| Trace | emberfs | LRU | Optimum | emberfs writes |\n|---|--:|--:|--:|--:|");
        for (const struct workload *workload = workloads; workload->name; workload++) {
                struct eviction *order = eviction_create(1, NULL);

                if (!order) {
                        perror("replay");
                        return 1;
                }
                trace.seed = seed;
                trace.count = 0;
                workload->generate(&trace);

                struct outcome outcome = replay_product(order);

                printf("| %s | %.1f | %.1f | %.1f | %.1f |\n", workload->name,
                       percent(outcome.hits), percent(replay_lru()), percent(replay_optimum()),
                       percent(outcome.writes));
                eviction_destroy(order);
        }
        return 0;
}
