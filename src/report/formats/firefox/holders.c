/* Gathering the stretches in which a thread kept others waiting, and finding one by time. */
#include "holders.h"

static int compare_holds(const void *left, const void *right)
{
    const struct gvl_hold *a = left;
    const struct gvl_hold *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

gvl_hold_list gvl_holds_of(const struct profile *profile)
{
    gvl_hold_list holds = {0};
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        struct profile_cursor cursor = {.thread = &profile->threads.items[thread]};
        while (profile_cursor_next(&cursor)) {
            const struct profile_span *span = &cursor.span;
            if (!span->waiters)
                continue;
            struct gvl_hold *last = holds.count ? vec_last(&holds) : NULL;
            if (last && last->thread == thread && last->label == span->label &&
                span->start < last->end + profile->header.interval)
                last->end = span->start + span->wall;
            else
                vec_push(&holds, {cursor.thread->process, thread, span->start,
                                  span->start + span->wall, span->label, span->stack});
        }
    }
    if (holds.count > 0)
        qsort(holds.items, holds.count, sizeof *holds.items, compare_holds);
    return holds;
}

const struct gvl_hold *gvl_hold_behind(const gvl_hold_list *holds, uint32_t process,
                                       const struct profile_span *wait)
{
    struct gvl_hold end = {.process = process, .start = wait->start + wait->wall};
    size_t low = 0;
    for (size_t high = holds->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_holds(&holds->items[middle], &end) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct gvl_hold *longest = NULL;
    nanoseconds most = 0;
    while (low-- > 0 && holds->items[low].process == process &&
           holds->items[low].end > wait->start) {
        const struct gvl_hold *hold = &holds->items[low];
        nanoseconds shared = (hold->end < end.start ? hold->end : end.start) -
                             (hold->start > wait->start ? hold->start : wait->start);
        if (shared > most) {
            most = shared;
            longest = hold;
        }
    }
    return longest;
}
