/* The view of a profile as each thread's spans, in order of time. */
#pragma once

#include "rbsample/profile/profile.h"

/* Starts as `{.thread = thread}`. A copy goes on from the same place. */
struct profile_cursor {
    const struct profile_thread *thread;
    size_t offset;
    struct profile_span span;
};

/* Moves `span` to the next one. False at the end. */
bool profile_cursor_next(struct profile_cursor *cursor);

/* What the spans of one run have in common. */
enum profile_run_kind {
    RUN_SAMPLE, /* a stack and a state of waiting; a busy span is a run by itself */
    RUN_STATE,  /* a state and a label; and for a waiting thread, a stack too */
    RUN_GC,     /* one collection */
    RUN_LABEL,  /* one request: a label, and its number */
    RUN_QUERY,  /* one call of a query */
};

/*
 * Joins the next adjacent spans into `run`: the first of them, with `wall` and `cpu` for the whole.
 * RUN_GC, RUN_LABEL and RUN_QUERY skip the spans that are in no such thing.
 */
bool profile_cursor_next_run(const struct profile *profile, struct profile_cursor *cursor,
                             enum profile_run_kind kind, struct profile_span *run);

/* Whether a thread in this state is on a CPU. */
static inline bool thread_state_is_busy(enum thread_state state)
{
    return state == STATE_RUNNING || state == STATE_NATIVE || state == STATE_GC;
}
