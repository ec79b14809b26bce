#include "replay_traces.h"

#include "base/table.h"

#define EPOCHS 10
#define ZIPF_KEYS (10 * CACHE_EXTENTS)

/* Reads its dataset in a new order each epoch. */
struct job {
        uint32_t first_key;
        uint32_t size;
        uint32_t done;
        uint32_t order[10 * CACHE_EXTENTS];
};

static uint64_t draw(struct trace *trace, uint64_t limit)
{
        return hash_number(trace->seed += UINT64_C(0x9e3779b97f4a7c15)) % limit;
}

static void append(struct trace *trace, uint32_t key)
{
        if (trace->count < MAX_READS)
                trace->keys[trace->count++] = key;
}

static void step(struct trace *trace, struct job *job)
{
        uint32_t place = job->done++ % job->size;

        if (place == 0)
                for (uint32_t i = 0; i < job->size; i++)
                        job->order[i] = job->first_key + i;

        uint32_t picked = place + (uint32_t)draw(trace, job->size - place);

        append(trace, job->order[picked]);
        job->order[picked] = job->order[place];
}

static void run_epochs(struct trace *trace, uint32_t first_key, uint32_t size, uint32_t epochs)
{
        struct job job = {.first_key = first_key, .size = size};

        while (job.done < epochs * size)
                step(trace, &job);
}

static void shuffle(struct trace *trace, uint32_t size)
{
        trace->first_counted = size;
        run_epochs(trace, 0, size, EPOCHS);
}

static void slightly_oversized(struct trace *trace)
{
        shuffle(trace, CACHE_EXTENTS * 6 / 5);
}

static void twice_oversized(struct trace *trace)
{
        shuffle(trace, 2 * CACHE_EXTENTS);
}

static void far_oversized(struct trace *trace)
{
        shuffle(trace, 10 * CACHE_EXTENTS);
}

static void race(struct trace *trace, uint32_t fast_size, uint32_t slow_first_key,
                 uint32_t slow_size)
{
        struct job fast = {.size = fast_size};
        struct job slow = {.first_key = slow_first_key, .size = slow_size};

        while (slow.done < EPOCHS * slow_size) {
                if (slow.done == slow_size)
                        trace->first_counted = trace->count;
                for (unsigned i = 0; i < 4; i++)
                        step(trace, &fast);
                step(trace, &slow);
        }
}

static void two_datasets(struct trace *trace)
{
        race(trace, CACHE_EXTENTS * 3 / 4, CACHE_EXTENTS, CACHE_EXTENTS);
}

static void one_dataset(struct trace *trace)
{
        race(trace, 2 * CACHE_EXTENTS, 0, 2 * CACHE_EXTENTS);
}

static void trailing(struct trace *trace)
{
        size_t lag = CACHE_EXTENTS / 8;

        run_epochs(trace, 0, 10 * CACHE_EXTENTS, EPOCHS);
        for (size_t i = trace->count; i-- > 0;) {
                uint32_t ahead = trace->keys[i];

                trace->keys[2 * i + 1] = trace->keys[i < lag ? 0 : i - lag];
                trace->keys[2 * i] = ahead;
        }
        trace->count *= 2;
        trace->first_counted = trace->count / EPOCHS;
}

static void zipf(struct trace *trace)
{
        trace->first_counted = MAX_READS / EPOCHS;
        while (trace->count < MAX_READS) {
                /* A power of two, then a rank within it, kept in proportion to 1 / rank. */
                uint64_t least = UINT64_C(1) << draw(trace, 15);
                uint64_t rank = least + draw(trace, least);

                if (rank <= (uint64_t)ZIPF_KEYS && draw(trace, rank) < least)
                        append(trace, (uint32_t)rank);
        }
}

static void scan(struct trace *trace)
{
        run_epochs(trace, 0, CACHE_EXTENTS * 4 / 5, 2);
        run_epochs(trace, CACHE_EXTENTS, 5 * CACHE_EXTENTS, 1);
        trace->first_counted = trace->count;
        run_epochs(trace, 0, CACHE_EXTENTS * 4 / 5, 1);
}

static void switch_datasets(struct trace *trace, uint32_t size, uint32_t skipped, uint32_t counted)
{
        run_epochs(trace, 0, CACHE_EXTENTS, 3);
        run_epochs(trace, CACHE_EXTENTS, size, skipped);
        trace->first_counted = trace->count;
        run_epochs(trace, CACHE_EXTENTS, size, counted);
}

static void early_in_switch(struct trace *trace)
{
        switch_datasets(trace, CACHE_EXTENTS * 9 / 10, 1, 2);
}

static void late_in_switch(struct trace *trace)
{
        switch_datasets(trace, CACHE_EXTENTS * 9 / 10, 3, 1);
}

static void oversized_switch(struct trace *trace)
{
        switch_datasets(trace, 2 * CACHE_EXTENTS, 3, EPOCHS - 3);
}

const struct workload workloads[] = {
        {"Shuffled epochs, 1.2 times the cache", slightly_oversized},
        {"Shuffled epochs, 2 times", twice_oversized},
        {"Shuffled epochs, 10 times", far_oversized},
        {"Two jobs at speeds 4:1, datasets of 0.75 and 1 times", two_datasets},
        {"Two jobs at speeds 4:1, one dataset of 2 times", one_dataset},
        {"One job trailing another through 10 times", trailing},
        {"Zipf (exponent 1) over 10 times", zipf},
        {"0.8 times, after a scan of 5 times", scan},
        {"Switch to 0.9 times, epochs 2 and 3", early_in_switch},
        {"Switch to 0.9 times, epoch 4", late_in_switch},
        {"Switch to 2 times, epochs 4 to 10", oversized_switch},
        {NULL, NULL},
};
