/* Working out what each sample of memory adds to its process's growth, once all are loaded. */
#include "loading.h"

enum {
    /* An estimate from fewer is no reason to put aside one from more. */
    ENOUGH_SAMPLES = 3
};

struct site_key {
    uint32_t process;
    stack_id stack;
    uint32_t fate;
};

struct site {
    struct site_key key;
    double bytes[SAMPLE_SOURCE_COUNT];
    uint64_t samples[SAMPLE_SOURCE_COUNT];
};
typedef TABLE(struct site) site_table;

static struct site *site_of(site_table *sites, const struct profile_thread *thread,
                            const struct profile_object *object)
{
    struct site_key key = {thread->process, object->allocation.stack, object->fate};
    return table_put(sites, &key, NULL);
}

static bool is_growth(const struct profile_object *object)
{
    return object->allocation.source != SAMPLED_SLOT && object->last_bytes > 0;
}

static enum sample_source better_source(const struct site *site)
{
    bool is_flimsy = site->samples[SAMPLED_MALLOC] < ENOUGH_SAMPLES &&
                     site->samples[SAMPLED_FAULT] >= ENOUGH_SAMPLES;
    return site->bytes[SAMPLED_MALLOC] > site->bytes[SAMPLED_FAULT] && !is_flimsy ? SAMPLED_MALLOC
                                                                                  : SAMPLED_FAULT;
}

/*
 * Page faults and calls of malloc estimate the same memory, and each misses some of it. So for each
 * stack the one that saw more is kept.
 */
static void choose_sources(struct profile *profile)
{
    site_table sites = {0};
    vec_each (thread, &profile->threads) {
        vec_each (object, &thread->objects) {
            struct site *site = is_growth(object) ? site_of(&sites, thread, object) : NULL;
            if (site) {
                site->bytes[object->allocation.source] += (double)object->last_bytes;
                site->samples[object->allocation.source]++;
            }
        }
    }
    vec_each (thread, &profile->threads) {
        vec_each (object, &thread->objects) {
            if (is_growth(object) &&
                object->allocation.source != better_source(site_of(&sites, thread, object)))
                object->last_bytes = 0;
        }
    }
    table_free(&sites);
}

/* The size rises and falls with each GC, so this is from an early trough to a late peak. */
static double most_growth(const profile_reading_list *readings)
{
    size_t quarter = (readings->count + 3) / 4;
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (size_t i = 0; i < quarter; i++) {
        uint64_t early = readings->items[i].value;
        uint64_t late = readings->items[readings->count - 1 - i].value;
        lowest = early < lowest ? early : lowest;
        highest = late > highest ? late : highest;
    }
    return highest > lowest ? (double)(highest - lowest) : 0;
}

/* What is kept beyond the process's growth has only taken the place of something that was freed. */
static void share_out_growth(struct profile *profile)
{
    SCOPED_FREE double *kept = xcalloc(profile->processes.count + 1, sizeof *kept);
    vec_each (thread, &profile->threads) {
        vec_each (object, &thread->objects)
            kept[thread->process] += object->fate == FATE_SURVIVED ? (double)object->last_bytes : 0;
    }
    vec_each (thread, &profile->threads) {
        if (thread->objects.count == 0)
            continue;
        const profile_reading_list *readings =
            &profile->processes.items[thread->process].counters[COUNTER_RESIDENT];
        double most = readings->count > 1 ? most_growth(readings) : kept[thread->process];
        double share = kept[thread->process] > most ? most / kept[thread->process] : 1;
        vec_each (object, &thread->objects) {
            if (object->fate == FATE_SURVIVED)
                object->resident = (uint64_t)((double)object->last_bytes * share);
        }
    }
}

void profile_settle_growth(struct profile *profile)
{
    if (!profile->header.has_growth)
        return;
    choose_sources(profile);
    share_out_growth(profile);
}
