/*
 * Giving all of a request's spans one label. A Rails request is known only by its route until it
 * reaches its action, and a sample taken while GC moves objects has no label at all. Such spans
 * have the request's number, so they are held back until a later one tells its label.
 */
#include "recording.h"

/* Past this, the spans so far keep the labels that they have. */
enum {
    MOST_HELD = 2048
};

static void keep(struct recording *recording, const struct stored_thread *stored,
                 struct profile_span span)
{
    struct profile_thread *thread = &recording->merge->profile->threads.items[stored->index];
    size_t before = thread->packed.count;
    span.request = span.label ? span.request : 0;
    recording_keep_span(recording, thread, span);
    recording->merge->bytes += thread->packed.count - before;
}

static void release(struct recording *recording, struct stored_thread *stored)
{
    vec_each (span, &stored->held)
        keep(recording, stored, *span);
    recording->merge->bytes -= stored->held.count * sizeof *stored->held.items;
    stored->held.count = 0;
}

/* Gives whether that replaced a label. One that only fills a gap may yet be replaced itself. */
static bool relabel(struct stored_thread *stored, string_id label)
{
    bool replaces = false;
    for (size_t i = stored->held.count; i > 0 && stored->held.items[i - 1].label != label; i--) {
        replaces |= stored->held.items[i - 1].label != 0;
        stored->held.items[i - 1].label = label;
    }
    return replaces;
}

void recording_hold_span(struct recording *recording, struct stored_thread *stored,
                         struct profile_span span)
{
    if (stored->held.count) {
        bool goes_on = vec_last(&stored->held)->request == span.request;
        bool renames = goes_on && span.label && relabel(stored, span.label);
        if (!goes_on || renames || stored->held.count == MOST_HELD)
            release(recording, stored);
    }
    if (span.request) {
        vec_push(&stored->held, span);
        recording->merge->bytes += sizeof span;
    } else {
        keep(recording, stored, span);
    }
}

void recording_release_spans(struct recording *recording, struct stored_thread *stored)
{
    release(recording, stored);
    vec_free(&stored->held);
}
