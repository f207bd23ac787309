/* Keeping the spans that the filter wants, and bringing over only the stacks that they use. */
#include "rbsample/base/text.h"
#include "recording.h"

#include <string.h>

static func_id intern_func(struct profile *profile, struct profile_func func)
{
    if (!func.name)
        func.name = strings_intern(&profile->strings, "(unnamed)", NULL);
    func.label = func.name;
    profile_func_classify(&func, &profile->strings);
    return table_intern(&profile->funcs, &func, NULL);
}

static frame_id intern_frame(struct profile *profile, func_id func, line_number line)
{
    struct profile_frame frame = {func, line};
    return table_intern(&profile->frames, &frame, NULL);
}

static stack_id intern_stack(struct profile *profile, stack_id caller, frame_id frame)
{
    struct profile_stack stack = {caller, frame};
    return table_intern(&profile->stacks, &stack, NULL);
}

static frame_id keep_frame(struct recording *recording, struct stored_frame *frame)
{
    struct profile *profile = recording->merge->profile;
    struct stored_func *stored = &recording->funcs.items[frame->key.func];
    if (!stored->kept) {
        struct profile_func func = stored->func;
        func.library =
            table_intern(&profile->libraries, &recording->libraries.items[func.library], NULL);
        stored->kept = intern_func(profile, func);
    }
    if (!frame->kept)
        frame->kept = intern_frame(profile, stored->kept, frame->key.line);
    return frame->kept;
}

static stack_id add_note(struct profile *profile, stack_id stack, const char *text)
{
    struct profile_func note = {.kind = FUNC_NOTE,
                                .name = strings_intern(&profile->strings, text, NULL)};
    return intern_stack(profile, stack, intern_frame(profile, intern_func(profile, note), 0));
}

static const struct stored_func *judge_func(struct recording *recording, uint32_t row)
{
    const struct profile *profile = recording->merge->profile;
    struct stored_func *stored = &recording->funcs.items[row];
    if (!stored->is_judged) {
        const char *path = profile_text(profile, stored->func.path);
        stored->is_judged = true;
        stored->is_application = stored->func.kind == FUNC_RUBY && code_is_application(path);
        stored->clue =
            idle_clue_of(stored->func.kind, profile_text(profile, stored->func.label), path);
    }
    return stored;
}

static struct idle_evidence evidence_of(struct recording *recording,
                                        const struct profile_span *span)
{
    if (span->query)
        return (struct idle_evidence){.is_at_work = true};
    struct stored_stack *stacks = recording->stacks.items;
    for (stack_id id = span->stack; id && !stacks[id].has_evidence; id = stacks[id].key.caller)
        vec_push(&recording->pending, id);
    while (recording->pending.count > 0) {
        struct stored_stack *stack = &stacks[recording->pending.items[--recording->pending.count]];
        uint32_t func = recording->frames.items[stack->key.frame].key.func;
        stack->evidence = stacks[stack->key.caller].evidence;
        stack->has_evidence = true;
        idle_evidence_add(&stack->evidence, judge_func(recording, func)->clue);
    }
    return stacks[span->stack].evidence;
}

static stack_id keep_stack(struct recording *recording, stack_id id)
{
    struct profile *profile = recording->merge->profile;
    struct stored_stack *stacks = recording->stacks.items;
    bool app = recording->merge->filter.app;
    for (; !stacks[id].known; id = stacks[id].key.caller)
        vec_push(&recording->pending, id);
    stack_id kept = stacks[id].kept;
    while (recording->pending.count > 0) {
        struct stored_stack *stack = &stacks[recording->pending.items[--recording->pending.count]];
        struct stored_frame *frame = &recording->frames.items[stack->key.frame];
        if (!frame->key.hidden && (!app || judge_func(recording, frame->key.func)->is_application))
            kept = intern_stack(profile, kept, keep_frame(recording, frame));
        stack->kept = kept;
        stack->known = true;
    }
    /* A stack with nothing to show gets a frame that says so, which spares every writer the case.
     */
    return kept ? kept : add_note(profile, 0, app ? OUTSIDE_THE_APPLICATION : "(no stack)");
}

stack_id recording_no_stack(struct recording *recording)
{
    return keep_stack(recording, 0);
}

static bool wants_process(const struct merge *merge, const struct profile_thread *thread)
{
    return !merge->filter.pid ||
           merge->filter.pid == merge->profile->processes.items[thread->process].pid;
}

static bool wants_label(const struct merge *merge, struct stored_string *label)
{
    if (!merge->filter.label)
        return true;
    if (!label->checked) {
        label->checked = true;
        label->matches = profile_glob_matches(merge->profile, merge->filter.label, label->kept);
    }
    return label->matches;
}

/* Cuts the span down to the filter's times. False if nothing is left. */
static bool clip(struct profile_span *span, const struct profile_filter *filter)
{
    nanoseconds end = span->start + span->wall;
    if (span->start >= filter->from && end <= filter->to)
        return true;
    if (end <= filter->from || span->start >= filter->to)
        return false;
    nanoseconds start = span->start > filter->from ? span->start : filter->from;
    nanoseconds wall = (end < filter->to ? end : filter->to) - start;
    span->cpu = (nanoseconds)((double)span->cpu * (double)wall / (double)span->wall);
    span->start = start;
    span->wall = wall;
    return true;
}

/* A main thread that started others, and has not run since, is judged like any of them. */
static bool leads_the_work(const struct merge *merge, const struct profile_thread *thread)
{
    struct known_key other = {thread->process, thread->serial == 1 ? 2 : 1};
    return thread->main && (thread->cpu || !table_find(&merge->threads, &other));
}

/* For every span, whatever the filter, since that is what `--exact` timed. */
static void count_contention(struct profile_thread *thread, const struct profile_span *span)
{
    thread->sampled.wait += span->state == STATE_GVL_WAIT ? span->wall : 0;
    thread->sampled.blame += span->wall * span->waiters;
    thread->sampled.gc += span->state == STATE_GC ? span->wall : 0;
}

void recording_keep_span(struct recording *recording, struct profile_thread *thread,
                         struct profile_span span)
{
    const struct merge *merge = recording->merge;
    const struct profile_filter *filter = &merge->filter;
    struct stored_string *label = &recording->strings.items[span.label];
    /* Views rely on a thread's spans being in order, even where two recordings meet. */
    nanoseconds earliest = thread->last.start + thread->last.wall;
    if (earliest < recording->header.start)
        earliest = recording->header.start;
    if (span.start < earliest)
        span.start = earliest;
    count_contention(thread, &span);
    if (!wants_process(merge, thread) || (filter->no_gc && span.state == STATE_GC) ||
        !wants_label(merge, label) || !clip(&span, filter))
        return;
    struct idle_evidence evidence = evidence_of(recording, &span);
    if (span.label)
        idle_evidence_add_label(&evidence, profile_text(merge->profile, label->kept));
    thread->has_served |= evidence.is_at_work || evidence.is_in_task;
    span.is_idle = idle_evidence_holds(evidence, span.state, leads_the_work(merge, thread));
    if (span.is_idle && filter->no_idle)
        return;

    span.label = label->kept;
    span.query = recording->strings.items[span.query].kept;
    span.peer = recording->strings.items[span.peer].kept;
    span.stack = keep_stack(recording, span.stack);
    profile_thread_add_span(thread, &span);
}

bool recording_keep_allocation(struct recording *recording, struct profile_thread *thread,
                               struct profile_allocation allocation)
{
    const struct merge *merge = recording->merge;
    struct stored_string *label = &recording->strings.items[allocation.label];
    nanoseconds earliest = thread->objects.count ? vec_last(&thread->objects)->allocation.time
                                                 : recording->header.start;
    if (allocation.time < earliest)
        allocation.time = earliest;
    if (!wants_process(merge, thread) || !wants_label(merge, label) ||
        allocation.time < merge->filter.from || allocation.time >= merge->filter.to)
        return false;
    allocation.label = label->kept;
    allocation.stack = keep_stack(recording, allocation.stack);
    vec_push(&thread->objects, (struct profile_object){allocation, .fate = FATE_FREED});
    return true;
}
