/* Unpacking a thread's spans, one at a time or joined into runs. */
#include "rbsample/profile/views/timeline.h"
#include "../wire.h"

bool profile_cursor_next(struct profile_cursor *cursor)
{
    const packed_bytes *packed = &cursor->thread->packed;
    if (cursor->offset == packed->count)
        return false;
    struct wire_reader reader = {.at = packed->items + cursor->offset,
                                 .end = packed->items + packed->count};
    wire_get_span(&reader, &cursor->span);
    cursor->offset = (size_t)(reader.at - packed->items);
    return true;
}

static bool begins_run(enum profile_run_kind kind, const struct profile_span *span)
{
    if (kind == RUN_SAMPLE)
        return true;
    return span->wall > 0 && (kind != RUN_GC || span->state == STATE_GC) &&
           (kind != RUN_LABEL || span->label) && (kind != RUN_QUERY || span->query);
}

static bool belongs(enum profile_run_kind kind, const struct profile_span *run,
                    const struct profile_span *span)
{
    switch (kind) {
    case RUN_SAMPLE:
        return span->state == run->state && span->stack == run->stack &&
               span->waiters == run->waiters;
    case RUN_STATE:
        return span->state == run->state && span->label == run->label &&
               span->request == run->request && span->query_call == run->query_call &&
               (thread_state_is_busy(run->state) || span->stack == run->stack);
    case RUN_GC:
        return span->state == STATE_GC && span->gc_run == run->gc_run;
    case RUN_LABEL:
        return span->label == run->label && span->request == run->request;
    case RUN_QUERY:
        return span->query == run->query && span->request == run->request &&
               span->query_call == run->query_call;
    }
    return false;
}

bool profile_cursor_next_run(const struct profile *profile, struct profile_cursor *cursor,
                             enum profile_run_kind kind, struct profile_span *run)
{
    do {
        if (!profile_cursor_next(cursor))
            return false;
    } while (!begins_run(kind, &cursor->span));
    *run = cursor->span;
    if (kind == RUN_SAMPLE && thread_state_is_busy(run->state))
        return true;

    for (struct profile_cursor ahead = *cursor; profile_cursor_next(&ahead); *cursor = ahead) {
        const struct profile_span *span = &ahead.span;
        nanoseconds gap = span->start - (run->start + run->wall);
        if (gap >= profile->header.interval || !belongs(kind, run, span))
            break;
        /* A sample's wall time is a weight, which a gap must not add to. */
        run->wall += span->wall + (kind == RUN_SAMPLE ? 0 : gap);
        run->cpu += span->cpu;
        if (span->gc > run->gc)
            run->gc = span->gc;
    }
    return true;
}
