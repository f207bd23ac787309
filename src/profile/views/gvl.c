/* Adding up the holding of the GVL and the queue for it. */
#include "rbsample/profile/views/gvl.h"
#include "rbsample/profile/views/totals.h"

static nanoseconds sampled_time(const struct profile *profile,
                                const struct profile_process *process)
{
    nanoseconds start = process->start > profile->start ? process->start : profile->start;
    nanoseconds end = process->end && process->end < profile->end ? process->end : profile->end;
    nanoseconds time = end > start ? end - start : 0;
    /* Merged recordings may lie hours apart. */
    return profile->recording_count > 1 && profile->stats.duration < time ? profile->stats.duration
                                                                          : time;
}

struct gvl_use *profile_gvl_use(const struct profile *profile)
{
    struct gvl_use *uses = xcalloc(profile->processes.count + 1, sizeof *uses);
    /* A CPU recording keeps no waiting threads, but still counts them against the holder. */
    enum profile_measure queue =
        profile->header.mode == MODE_CPU ? MEASURE_GVL_BLAME : MEASURE_GVL_WAIT;
    vec_each (thread, &profile->threads) {
        struct gvl_use *use = &uses[thread->process];
        use->duration = sampled_time(profile, &profile->processes.items[thread->process]);
        use->threads += !thread->fiber_of && !profile_thread_is_unsampled(profile, thread);
        for (struct profile_cursor cursor = {.thread = thread}; profile_cursor_next(&cursor);) {
            const struct profile_span *span = &cursor.span;
            use->held += span->state == STATE_RUNNING || span->state == STATE_GC ? span->wall : 0;
            use->queued += profile_thread_value(thread, span, queue);
            use->most_queued = span->waiters > use->most_queued ? span->waiters : use->most_queued;
        }
    }
    return uses;
}
