/* Joining labelled spans into runs, and summing up each label's. */
#include "rbsample/profile/views/requests.h"

#include <string.h>

static bool continues(const struct run_walk *walk, const struct recent_run *run)
{
    const struct profile_span *span = &walk->spans.span;
    nanoseconds gap = span->start - run->end;
    if (run->label != span->label || run->number != span->request)
        return false;
    /* Recordings from before requests had numbers tell them apart only by what lies between. */
    if (!span->request)
        return gap < walk->profile->header.interval;
    /* Each recorder numbers a thread's requests afresh. */
    return walk->profile->recording_count == 1 || gap < SECOND;
}

static bool next_span(struct run_walk *walk)
{
    for (; walk->thread < walk->profile->threads.count; walk->thread++) {
        walk->spans.thread = &walk->profile->threads.items[walk->thread];
        while (profile_cursor_next(&walk->spans)) {
            if (walk->spans.span.label && walk->spans.span.wall)
                return true;
        }
        walk->spans = (struct profile_cursor){0};
        memset(walk->recent, 0, sizeof walk->recent);
    }
    return false;
}

void run_walk_abandon(struct run_walk *walk)
{
    table_free(&walk->numbered);
}

/* For a span that continues none of its own thread's runs. */
static size_t join_or_begin_run(struct run_walk *walk)
{
    const struct profile_span *span = &walk->spans.span;
    for (size_t i = 0; !walk->run_count && i < walk->profile->threads.count; i++)
        walk->has_fibers |= walk->profile->threads.items[i].fiber_of != 0;
    if (!walk->has_fibers || !span->request)
        return walk->run_count++;
    bool is_new;
    struct run_key key = {walk->spans.thread->process, span->request, span->label};
    struct numbered_run *run = table_put(&walk->numbered, &key, &is_new);
    if (is_new)
        run->index = walk->run_count++;
    return run->index;
}

bool run_walk_next(struct run_walk *walk)
{
    if (!next_span(walk)) {
        run_walk_abandon(walk);
        return false;
    }
    const struct profile_span *span = &walk->spans.span;
    size_t place = 0;
    while (place + 1 < ARRAY_COUNT(walk->recent) && !continues(walk, &walk->recent[place]))
        place++;
    walk->run =
        continues(walk, &walk->recent[place]) ? walk->recent[place].index : join_or_begin_run(walk);
    memmove(walk->recent + 1, walk->recent, place * sizeof *walk->recent);
    walk->recent[0] =
        (struct recent_run){walk->run, span->request, span->label, span->start + span->wall};
    return true;
}

static bool is_whole(const struct profile *profile, const struct profile_run *run)
{
    const struct profile_thread *thread = &profile->threads.items[run->thread];
    nanoseconds attached = profile->processes.items[thread->process].start;
    nanoseconds first = attached > profile->start ? attached : profile->start;
    nanoseconds margin = profile->header.interval;
    return run->start >= first + margin && run->start + run->duration + margin <= profile->end;
}

static int compare_times(nanoseconds a, nanoseconds b)
{
    return (a > b) - (a < b);
}

/* By label; within one, the whole runs first, and the fastest of them first. */
static int compare_for_percentiles(const void *left, const void *right)
{
    const struct profile_run *a = left;
    const struct profile_run *b = right;
    if (a->label != b->label)
        return a->label < b->label ? -1 : 1;
    return a->is_whole != b->is_whole ? b->is_whole - a->is_whole
                                      : compare_times(a->duration, b->duration);
}

static int compare_slowest_first(const void *left, const void *right)
{
    const struct profile_run *a = left;
    const struct profile_run *b = right;
    int order = compare_times(b->duration, a->duration);
    return order ? order : compare_times(a->start, b->start);
}

static int compare_totals(const void *left, const void *right)
{
    const struct label_summary *a = left;
    const struct label_summary *b = right;
    int order = compare_times(b->total, a->total);
    return order ? order : (a->label > b->label) - (a->label < b->label);
}

static struct profile_run *sorted_runs(const struct profile_requests *requests,
                                       int (*compare)(const void *, const void *))
{
    size_t count = requests->runs.count;
    struct profile_run *runs = xcalloc(count + 1, sizeof *runs);
    if (count)
        qsort(memcpy(runs, requests->runs.items, count * sizeof *runs), count, sizeof *runs,
              compare);
    return runs;
}

struct profile_run *profile_requests_by_duration(const struct profile_requests *requests)
{
    return sorted_runs(requests, compare_slowest_first);
}

/* By the nearest rank, so that it is always the duration of some run. */
static nanoseconds percentile(const struct profile_run *sorted, size_t count, size_t percent)
{
    return sorted[(count * percent + 99) / 100 - 1].duration;
}

static void find_percentiles(struct profile_requests *requests)
{
    SCOPED_FREE struct profile_run *sorted = sorted_runs(requests, compare_for_percentiles);
    for (const struct profile_run *first = sorted; first->label;) {
        struct label_summary *label = table_find(&requests->labels, &first->label);
        size_t whole = 0;
        for (; first[label->count].label == label->label; label->count++) {
            const struct profile_run *run = &first[label->count];
            whole += run->is_whole;
            label->max = run->duration > label->max ? run->duration : label->max;
        }
        label->p50 = percentile(first, whole ? whole : label->count, 50);
        label->p99 = percentile(first, whole ? whole : label->count, 99);
        first += label->count;
    }
}

/* Sorting a table's rows spoils its index, so they go into a new one. */
static void sort_labels(struct profile_requests *requests)
{
    __typeof__(requests->labels) unsorted = requests->labels;
    requests->labels = (__typeof__(unsorted)){0};
    if (unsorted.count)
        qsort(unsorted.items, unsorted.count, sizeof *unsorted.items, compare_totals);
    vec_each (label, &unsorted)
        *table_put(&requests->labels, &label->label, NULL) = *label;
    table_free(&unsorted);
}

struct profile_requests profile_requests_of(const struct profile *profile)
{
    struct profile_requests requests = {.profile = profile};
    for (struct run_walk walk = {.profile = profile}; run_walk_next(&walk);) {
        const struct profile_span *span = &walk.spans.span;
        if (walk.run >= requests.runs.count)
            vec_push(&requests.runs,
                     {walk.thread, span->request, span->label, .start = span->start});
        struct profile_run *run = &requests.runs.items[walk.run];
        nanoseconds end = run->start + run->duration;
        run->start = span->start < run->start ? span->start : run->start;
        run->duration =
            (span->start + span->wall > end ? span->start + span->wall : end) - run->start;
        struct label_summary *label = table_put(&requests.labels, &span->label, NULL);
        label->states[span->state] += span->wall;
        label->total += span->wall;
        requests.total += span->wall;
    }
    vec_each (run, &requests.runs)
        run->is_whole = is_whole(profile, run);
    find_percentiles(&requests);
    sort_labels(&requests);
    return requests;
}

void profile_requests_free(struct profile_requests *requests)
{
    vec_free(&requests->runs);
    table_free(&requests->labels);
}
