/*
 * Loading what `--exact` timed. Intervals have no stacks, so they give each thread's totals of
 * waiting, blame and GC, and its samples say how those are shared among its stacks.
 */
#include "recording.h"

static void add_to_total(struct profile_thread *thread, const struct profile_interval *interval)
{
    if (interval->kind == INTERVAL_HOLD)
        thread->timed.blame += interval->detail;
    else if (interval->kind == INTERVAL_WAIT)
        thread->timed.wait += interval->length;
    else
        thread->timed.gc += interval->length;
}

void recording_keep_interval(struct recording *recording, struct profile_thread *thread,
                             struct profile_interval interval)
{
    struct merge *merge = recording->merge;
    const struct profile_filter *filter = &merge->filter;
    struct profile_process *process = &merge->profile->processes.items[thread->process];
    add_to_total(thread, &interval);
    nanoseconds end = interval.start + interval.length;
    end = end < filter->to ? end : filter->to;
    interval.start = interval.start > filter->from ? interval.start : filter->from;
    /* Nothing says which label an interval had, so that filter leaves only the samples. */
    if (filter->label || end <= interval.start || (filter->pid && filter->pid != process->pid) ||
        (filter->no_gc && interval.kind >= INTERVAL_MINOR_GC))
        return;
    interval.length = end - interval.start;
    thread->no_stack = recording_no_stack(recording);
    vec_push(&thread->intervals, interval);
    process->timed_until = end > process->timed_until ? end : process->timed_until;
    merge->bytes += 2 * sizeof interval;
}

void profile_settle_intervals(struct profile *profile)
{
    vec_each (thread, &profile->threads)
        thread->is_timed = profile->header.exact && profile->stats.exact_failures == 0;
}
