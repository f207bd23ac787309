/* From a sample to the frames that a snapshot shows. */
#include "job.h"

/* Where a thread crashed matters, even if it was in the interpreter's own plumbing. */
static bool is_shown(const struct snapshot_reading *reading, const struct snapshot_thread *thread,
                     const struct shown_frame *frame, bool is_innermost_native)
{
    if (!frame->native || (thread->has_crashed && is_innermost_native))
        return true;
    if (reading->request->core && reading->request->shows_crash_natively && !thread->has_crashed)
        return false;
    return !frame->plumbing || reading->capture->context->options->native == NATIVE_ALL;
}

void snapshot_set_sample(struct snapshot_reading *reading, struct snapshot_thread *thread,
                         const struct event *event)
{
    const struct batch *batch = reading->capture->context->batch;
    struct snapshot *snapshot = reading->snapshot;
    struct composer *composer = &reading->composer;
    thread->was_read = true;
    thread->state = event->sample.state;
    thread->label = snapshot_keep(snapshot, batch_text(batch, event->text));
    thread->query = snapshot_keep(snapshot, batch_text(batch, event->sample.query));
    thread->frames.count = 0;
    compose_stack(composer, batch, event);
    compose_gc(composer, &event->sample);
    bool is_innermost = true;
    for (size_t i = composer->frames.count; i-- > 0;) {
        const struct shown_frame *shown = &composer->frames.items[i];
        is_innermost &= !shown->method;
        if (!is_shown(reading, thread, shown, is_innermost))
            continue;
        const char *label = shown->method ? shown->method->label
                            : shown->native
                                ? native_function_name(event->target->unwinder, shown->native)
                                : shown->marker;
        vec_push(&thread->frames,
                 (struct snapshot_frame){
                     .label = strings_keep(&snapshot->strings, label),
                     .path = shown->method ? snapshot_keep(snapshot, shown->method->path) : NULL,
                     .line = shown->line,
                     .kind = shown->kind,
                 });
    }
}
