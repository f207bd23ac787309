/* Intervals as spans, and which runs of samples they replace. */
#include "rbsample/profile/views/exact.h"

struct profile_span profile_interval_span(const struct profile_interval *interval)
{
    struct profile_span span = {.start = interval->start, .wall = interval->length};
    if (interval->kind == INTERVAL_HOLD || interval->kind == INTERVAL_WAIT) {
        span.state = interval->kind == INTERVAL_HOLD ? STATE_RUNNING : STATE_GVL_WAIT;
        return span;
    }
    span.state = STATE_GC;
    span.gc = interval->kind == INTERVAL_MINOR_GC ? GC_MINOR : GC_MAJOR;
    span.gc_run = (uint32_t)interval->detail;
    return span;
}

bool profile_run_is_timed(const struct profile *profile, const struct profile_thread *thread,
                          const struct profile_span *run)
{
    nanoseconds until = profile->processes.items[thread->process].timed_until;
    bool is_about_gvl =
        run->state == STATE_RUNNING || run->state == STATE_GVL_WAIT || run->state == STATE_GC;
    return is_about_gvl && until && (run->start < until || profile->stats.exact_failures == 0);
}

const char *profile_capture_name(const struct profile *profile)
{
    enum capture_method capture = profile->header.capture;
    /* The first release did not say. */
    if (capture == CAPTURE_UNSTATED)
        capture = profile->stats.stops ? CAPTURE_PTRACE : CAPTURE_NONBLOCKING;
    return capture == CAPTURE_KERNEL   ? "kernel"
           : capture == CAPTURE_PTRACE ? "ptrace"
                                       : "nonblocking";
}
