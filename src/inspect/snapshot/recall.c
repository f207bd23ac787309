/* A snapshot of a past moment, from the spans that a recording has there. */
#include "job.h"
#include "rbsample/base/moment.h"
#include "rbsample/base/signal_name.h"
#include "rbsample/profile/views/timeline.h"

/* A thread's sample stands in for those that were lost this soon after it. */
static const nanoseconds LONGEST_GAP = 50 * MILLISECOND;
/* People give times in whole seconds. */
static const nanoseconds JUST_DIED = SECOND;

/* What a thread was doing at a moment. */
struct stretch {
    struct profile_span span; /* the last that began by then */
    nanoseconds since;        /* when the thread became like that */
    bool follows_gap;         /* it had no sample just before */
};

static bool is_same_wait(const struct profile_span *one, const struct profile_span *next)
{
    return one->start + one->wall == next->start && one->stack == next->stack &&
           one->state == next->state && one->label == next->label &&
           one->request == next->request && one->peer == next->peer;
}

static bool find_stretch(const struct profile *profile, const struct profile_thread *thread,
                         nanoseconds time, struct stretch *found)
{
    *found = (struct stretch){.since = time};
    struct profile_span *last = &found->span;
    struct profile_cursor cursor = {.thread = thread};
    while (profile_cursor_next(&cursor) && cursor.span.start <= time) {
        if (!cursor.span.wall)
            continue;
        if (!is_same_wait(last, &cursor.span)) {
            found->since = cursor.span.start;
            found->follows_gap = last->start + last->wall < cursor.span.start;
        }
        *last = cursor.span;
    }
    /* A fiber has no samples while it runs, so only the first of its process's can lack a start. */
    if (thread->fiber_of)
        found->follows_gap =
            found->since < profile->processes.items[thread->process].start + LONGEST_GAP;
    nanoseconds reach = thread->fiber_of ? 0 : LONGEST_GAP + profile->header.interval;
    return last->wall && time < last->start + last->wall + reach;
}

static const char *text_of(struct snapshot *snapshot, const struct profile *profile, string_id id)
{
    return snapshot_keep(snapshot, profile_text(profile, id));
}

static void set_span(struct snapshot *snapshot, const struct profile *profile,
                     const struct profile_span *span, struct snapshot_thread *thread)
{
    thread->was_read = true;
    thread->state = span->state;
    thread->label = text_of(snapshot, profile, span->label);
    thread->query = text_of(snapshot, profile, span->query);
    const char *peer =
        span->peer_kind == WAIT_POOL ? POOL_NAME : text_of(snapshot, profile, span->peer);
    if (peer)
        vec_push(&thread->waits, {span->peer_kind < WAIT_KIND_COUNT ? span->peer_kind : WAIT_OTHER,
                                  -1, .peer = peer});
    for (stack_id stack = span->stack; stack; stack = profile->stacks.items[stack].caller) {
        const struct profile_func *func = profile_stack_func(profile, stack);
        vec_push(&thread->frames,
                 {strings_keep(&snapshot->strings, profile_text(profile, func->label)),
                  text_of(snapshot, profile, func->path), profile_stack_frame(profile, stack)->line,
                  .kind = func->kind});
    }
}

static void add_thread(struct snapshot *snapshot, const struct profile *profile,
                       const struct profile_thread *recorded, nanoseconds time,
                       struct snapshot_process *process)
{
    /* The last sample of a running thread can end an interval after the waits were cut off. */
    nanoseconds cut_off = profile->end - profile->header.interval;
    if (recorded->fiber_of && !recorded->end && time >= cut_off)
        time = cut_off - 1;
    struct stretch stretch;
    bool has_span = find_stretch(profile, recorded, time, &stretch);
    if (time < recorded->start || (recorded->end && recorded->end <= time) ||
        (recorded->fiber_of && !has_span) || profile_thread_is_unsampled(profile, recorded))
        return;
    snapshot_thread_list *list = recorded->fiber_of ? &process->fibers : &process->threads;
    struct snapshot_thread thread = {.id = recorded->serial,
                                     .fiber_of = recorded->fiber_of,
                                     .tid = recorded->tid,
                                     .main = recorded->main,
                                     .state = STATE_WAIT};
    vec_each (naming, &recorded->namings) {
        if (naming->time <= time && !recorded->fiber_of)
            thread.name = text_of(snapshot, profile, naming->name);
    }
    if (has_span)
        set_span(snapshot, profile, &stretch.span, &thread);
    thread.has_blocked_time = has_span && !thread_state_is_busy(stretch.span.state);
    thread.may_be_longer = stretch.follows_gap;
    thread.blocked_time = time - stretch.since;
    vec_push(list, thread);
}

static int compare_ids(const void *left, const void *right)
{
    uint32_t one = ((const struct snapshot_thread *)left)->id;
    uint32_t other = ((const struct snapshot_thread *)right)->id;
    return (one > other) - (one < other);
}

/* Two recordings of one process each number its threads from one. */
static void settle_ids(struct snapshot_process *process)
{
    uint32_t last = 0;
    qsort(process->threads.items, process->threads.count, vec_item_size(&process->threads),
          compare_ids);
    vec_each (thread, &process->threads)
        last = thread->id = thread->id > last ? thread->id : last + 1;
    vec_each (fiber, &process->fibers)
        fiber->id = ++last;
}

/* Between two recordings, a process is known to have been there and no more. */
static bool was_sampled(const struct profile *profile, const struct snapshot_process *process)
{
    bool may_be_unread =
        profile->recording_count == 1 || profile->header.mode == MODE_CPU || process->signal;
    vec_each (thread, &process->threads) {
        if (thread->was_read || may_be_unread)
            return true;
    }
    return false;
}

static void add_process(struct snapshot *snapshot, const struct profile *profile, uint32_t index,
                        nanoseconds time, bool is_end)
{
    const struct profile_process *recorded = &profile->processes.items[index];
    bool has_died = recorded->signal && recorded->end && recorded->end - 1 <= time;
    if (has_died && time >= recorded->end + JUST_DIED &&
        (!is_end || signal_asks_to_stop(recorded->signal)))
        return;
    struct snapshot_process process = {
        .pid = recorded->pid,
        .title = strings_keep(&snapshot->strings, profile_text(profile, recorded->title)),
        .ruby_version =
            strings_keep(&snapshot->strings, profile_text(profile, recorded->ruby_version)),
        .time = has_died ? recorded->end : time,
        .signal = has_died ? recorded->signal : 0,
    };
    vec_each (thread, &profile->threads) {
        if (thread->process == index)
            add_thread(snapshot, profile, thread, has_died ? recorded->end - 1 : time, &process);
    }
    if (!was_sampled(profile, &process)) {
        snapshot_process_free(&process);
        return;
    }
    settle_ids(&process);
    snapshot_find_idle(&process);
    vec_push(&snapshot->processes, process);
}

/* Ruby starts a moment after a recording of it does, and ends a moment before. */
static nanoseconds within_samples(const struct profile *profile, nanoseconds time)
{
    nanoseconds first = UINT64_MAX;
    nanoseconds last = 0;
    vec_each (thread, &profile->threads) {
        if (profile_thread_is_unsampled(profile, thread))
            continue;
        nanoseconds end = thread->end ? thread->end : profile->end;
        first = thread->start < first ? thread->start : first;
        last = end > last ? end : last;
    }
    return last <= first ? time : time < first ? first : time >= last ? last - 1 : time;
}

bool snapshot_recall(struct snapshot *snapshot, const struct profile *profile, nanoseconds time,
                     struct error *error)
{
    if (time < profile->header.start || time > profile->end) {
        bool is_early = time < profile->header.start;
        error_set(error, "%s is %s, at %s", moment_text(time).text,
                  is_early ? "before the recording began" : "after the recording ended",
                  moment_text(is_early ? profile->header.start : profile->end).text);
        return error_remedy(error, "Give --at a time within it, such as 2s for that long after "
                                   "its start, or `end`.");
    }
    nanoseconds sampled = within_samples(profile, time);
    for (uint32_t index = 0; index < profile->processes.count; index++)
        add_process(snapshot, profile, index, sampled, time == profile->end);
    if (profile->header.mode == MODE_CPU) {
        struct error *warning = vec_extend(&snapshot->warnings, 1);
        error_set(warning, "this was recorded with --mode cpu, so waiting threads have no stacks");
    }
    return snapshot->processes.count > 0 ||
           error_set(error, "no Ruby was being sampled at %s", moment_text(time).text);
}
