/* Starting and stopping the stream, and the little that a tick still has to do while it runs. */
#include "stream.h"
#include "../capture/cpu.h"
#include "../capture/foreign.h"
#include "../capture/sample.h"
#include "exact.h"
#include "rbsample/base/alloc.h"
#include "rbsample/record/labels/rules.h"
#include "rbsample/ruby/kernel/kernel.h"
#include "replay.h"
#include "suitability.h"

/* Each takes two descriptors, and a row in the eBPF program's map. */
enum {
    MOST_THREADS = 4096
};

/* How often the VM's threads are listed, if nothing calls for that sooner. */
enum {
    UPKEEP_SLOTS = 8
};
static const nanoseconds LONGEST_UPKEEP = 100 * MILLISECOND;

/* A busy process has an event this soon after an instant, and copies its own waits then. */
static const nanoseconds ATTENDING_GRACE = 200 * MICROSECOND;

struct stream {
    struct capture *capture;
    bool is_on;
    struct suitability suitability;
    struct replay replay;
    struct exact *exact; /* NULL without --exact */
    struct random random;
    nanoseconds upkeep_at;
    nanoseconds last_sample_at;
    uint64_t switches; /* these three as they were when last looked at */
    uint64_t overflows;
    uint64_t ended_threads;
};

struct stream *stream_new(struct capture *capture)
{
    struct stream *stream = xcalloc(1, sizeof *stream);
    stream->capture = stream->replay.capture = capture;
    stream->random.state = clock_now();
    stream->exact = capture->context->options->exact ? exact_new(capture) : NULL;
    return stream;
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    exact_free(stream->exact);
    replay_free(&stream->replay);
    free(stream);
}

/* At a low rate we wake as often as there are instants, and so may as well wake at them. */
static struct kernel_grid grid_of(const struct tick_context *context)
{
    return (struct kernel_grid){context->origin, context->slot, context->slot >= STREAM_LAG / 2};
}

nanoseconds stream_next_tick(const struct tick_context *context)
{
    struct kernel_grid grid = grid_of(context);
    if (!grid.is_attended)
        return context->now + STREAM_LAG;
    return grid_instant(&grid, grid_slot_after(&grid, context->now - ATTENDING_GRACE / 2)) +
           ATTENDING_GRACE;
}

bool stream_needs_ticks(const struct stream *stream)
{
    return !stream->is_on || stream->capture->is_kept_traced;
}

void stream_restart(struct stream *stream)
{
    exact_restart(stream->exact);
    stream->upkeep_at = 0;
    /* A wait must be read again for the new recording. A thread that runs goes on from its start.
     */
    nanoseconds end = stream->capture->context->tick.end;
    vec_each (row, &stream->capture->threads) {
        struct streamed *streamed = &row->thread->streamed;
        streamed->is_known &= !row->thread->lasts;
        streamed->until = streamed->until > end ? streamed->until : end;
    }
}

/* Of stacks and of labels. Either is of young code or objects, so they would skew the profile. */
static uint64_t count_losses(const struct tick_context *context)
{
    return context->batch->stats.lost_samples + labeller_overtaken(context->labeller);
}

static void take_samples(struct stream *stream)
{
    struct capture *capture = stream->capture;
    struct tick_context *context = capture->context;
    struct tick tick = context->tick;
    uint64_t losses = count_losses(context);
    kernel_program_drain(context->kernel);
    for (struct kernel_sample *sample; (sample = kernel_process_next(capture->kernel));) {
        if (sample->cause == CAUSE_WRITE)
            exact_add(stream->exact, sample);
        if (sample->cause == CAUSE_WRITE || !stream->is_on) {
            kernel_process_release(capture->kernel, sample);
            continue;
        }
        if (sample->was_too_costly)
            suitability_refuse(&stream->suitability, context->now);
        stream->last_sample_at = context->now;
        replay_sample(&stream->replay, sample);
    }
    replay_settle(&stream->replay);
    context->tick = tick;
    suitability_note_losses(&stream->suitability, context->now, count_losses(context) - losses,
                            context->slot);
}

/* With samples missing, any thread may have left the wait in which it was last seen. */
static void forget_waits(struct stream *stream)
{
    vec_each (row, &stream->capture->threads) {
        if (row->thread->lasts && row->thread->announced)
            capture_add_event(stream->capture, row->thread, EVENT_LOST);
        row->thread->lasts = row->thread->streamed.is_known = false;
    }
}

/* Reads a thread in place, as a tick would, for a wait that began at this time. */
static void read_wait(struct stream *stream, struct capture_thread *thread, nanoseconds begin)
{
    struct capture *capture = stream->capture;
    struct tick_context *context = capture->context;
    struct tick tick = context->tick;
    begin = begin > thread->streamed.until ? begin : thread->streamed.until;
    context->tick = (struct tick){begin, begin, 0};
    struct stack_source *running_source = capture->running_source;
    capture->running_source = NULL;
    thread->sample_event = 0;
    capture_sample_thread(capture, thread);
    capture->running_source = running_source;
    context->tick = tick;
    thread->streamed.is_known = false;
    if (!thread->sample_event)
        return;
    struct sample *sample = &context->batch->events.items[thread->sample_event - 1].sample;
    sample->on_cpu = false;
    thread->lasts = sample->lasts = !sample->uncertain;
    thread->streamed.until = begin;
    if (thread->lasts)
        replay_adopt(&stream->replay, thread);
}

static bool is_blocked(struct capture *capture, const struct capture_thread *thread)
{
    struct registers registers;
    return task_inspect(capture->tasks, thread->task, &registers) == TASK_BLOCKED;
}

/* A thread that was already waiting when we came has left no sample. */
static void adopt_thread(struct stream *stream, struct capture_thread *thread, remote_addr ractor)
{
    struct capture *capture = stream->capture;
    struct tick_context *context = capture->context;
    struct tick tick = context->tick;
    nanoseconds begin = tick.end > context->slot ? tick.end - context->slot : 0;
    context->tick = (struct tick){begin, begin, 0};
    bool has_task = capture_refresh_thread(capture, thread) && thread->task;
    context->tick = tick;
    if (!has_task)
        return;
    kernel_process_add_thread(capture->kernel, thread->task->inner_tid, thread->ruby.address,
                              ractor);
    if (is_blocked(capture, thread))
        read_wait(stream, thread, begin);
}

/* The kernel calls a thread running whether or not it has a CPU, but only one that has can answer.
 */
static bool awaits_cpu(struct capture *capture, const struct capture_thread *thread)
{
    struct kernel_sample *answer =
        kernel_request(capture->kernel, thread->task->tid, thread->task->inner_tid);
    bool is_answered = answer != NULL;
    kernel_process_release(capture->kernel, answer);
    return !is_answered;
}

static nanoseconds overdue_before(const struct stream *stream)
{
    nanoseconds grace =
        stream->replay.grid.is_attended ? ATTENDING_GRACE / 2 : 2 * stream->replay.grid.slot;
    return stream->capture->context->now - grace;
}

static void read_overdue_wait(struct stream *stream, const struct kernel_wait *wait)
{
    struct capture *capture = stream->capture;
    vec_each (row, &capture->threads) {
        struct capture_thread *thread = row->thread;
        if (thread->task && thread->task->inner_tid == wait->inner_tid &&
            (is_blocked(capture, thread) || (wait->held_gvl && awaits_cpu(capture, thread))))
            read_wait(stream, thread,
                      grid_slot_after(&stream->replay.grid, wait->since) *
                          stream->replay.grid.slot);
    }
}

static bool has_shared_task(const struct capture *capture)
{
    vec_each (row, &capture->threads) {
        if (row->thread->shares_task)
            return true;
    }
    return false;
}

static void look_after_threads(struct stream *stream)
{
    struct capture *capture = stream->capture;
    capture_read_gvls(capture);
    struct kernel_wait wait;
    while (kernel_process_take_overdue(capture->kernel, overdue_before(stream), &wait))
        read_overdue_wait(stream, &wait);
    vec_each (ractor, &capture->world.ractors) {
        vec_each (address, &ractor->threads.members) {
            struct capture_thread *thread = capture_find_thread(capture, *address);
            if (thread && (!thread->streamed.is_known || !thread->announced))
                adopt_thread(stream, thread, ractor->address);
            else if (thread && capture->context->now >= thread->name_due_at &&
                     stream->last_sample_at >= thread->name_read_at)
                capture_refresh_thread(capture, thread);
        }
    }
    if (has_shared_task(capture) || capture->threads.count > MOST_THREADS)
        suitability_refuse(&stream->suitability, capture->context->now);
}

static enum capture_result keep_up(struct stream *stream)
{
    struct capture *capture = stream->capture;
    struct tick_context *context = capture->context;
    nanoseconds period = UPKEEP_SLOTS * context->slot;
    stream->upkeep_at = context->now + (period < LONGEST_UPKEEP ? period : LONGEST_UPKEEP);
    enum capture_result result = capture_read_world(capture);
    bool relists = result == CAPTURE_SAMPLED && (capture->world.threads_changed ||
                                                 capture->threads.count != capture->listed_count);
    if (relists)
        capture_add_listed_threads(capture);
    take_samples(stream);
    if (result != CAPTURE_SAMPLED)
        return result;

    uint64_t overflows = kernel_program_overflows(context->kernel);
    if (overflows != stream->overflows)
        forget_waits(stream);
    stream->overflows = overflows;
    if (relists)
        capture_drop_unlisted_threads(capture);
    look_after_threads(stream);
    foreign_prune(capture);
    uint64_t switches = kernel_process_switches(capture->kernel);
    suitability_note_switches(&stream->suitability, context->now, switches - stream->switches,
                              context->slot);
    stream->switches = switches;
    if (!capture_balance_periods(capture))
        suitability_refuse(&stream->suitability, context->now);
    kernel_process_set_label_key(capture->kernel, ruby_kernel_label_key(capture->target->vm));
    return result;
}

/*
 * The timer has a fixed period, so it is made a little longer than a slot. It then drifts through
 * the phases of a program that does something every millisecond.
 */
static void start(struct stream *stream)
{
    struct capture *capture = stream->capture;
    struct tick_context *context = capture->context;
    struct replay *replay = &stream->replay;
    nanoseconds slot = context->slot;
    replay->grid = grid_of(context);
    replay->period = slot + slot / 200 + random_below(&stream->random, slot / 100);
    replay->next_instant = replay->queued.count = 0;
    stream->overflows = kernel_program_overflows(context->kernel);
    stream->upkeep_at = 0;
    stream->is_on = kernel_stream_start(capture->kernel, stream->replay.grid, replay->period,
                                        context->options->mode == MODE_WALL);
    if (!stream->is_on) {
        suitability_refuse(&stream->suitability, context->now);
        return;
    }
    capture_set_clock_aside(capture, true);
    /* What it used while we were suspended must not be taken for a failure of the stream. */
    capture_hand_over_rest(capture);
    /* A thread that does not wait was sampled by the last tick, and stands until its end. */
    vec_each (row, &capture->threads)
        row->thread->streamed = (struct streamed){.until = context->tick.begin};
}

static void stop(struct stream *stream)
{
    kernel_stream_stop(stream->capture->kernel);
    take_samples(stream);
    stream->is_on = false;
    capture_set_clock_aside(stream->capture, false);
    vec_each (row, &stream->capture->threads)
        row->thread->lasts = false;
}

void stream_hold(struct stream *stream)
{
    take_samples(stream);
    if (stream->is_on) {
        forget_waits(stream);
        stop(stream);
    }
    exact_restart(stream->exact);
    exact_hold(stream->exact);
}

static bool should_stream(struct stream *stream)
{
    struct capture *capture = stream->capture;
    const struct tick_context *context = capture->context;
    for (; stream->ended_threads < capture->ended_threads; stream->ended_threads++)
        suitability_note_thread_end(&stream->suitability, context->now);
    bool needs_stops =
        context->options->memory != MEMORY_NONE && (!context->aimers || capture->is_kept_traced);
    /* A streamed sample is named late. */
    return !needs_stops && !label_rules_must_be_read_at_once(context->options->label_rules) &&
           suitability_holds(&stream->suitability, context->now) &&
           (stream->is_on || (!has_shared_task(capture) && capture->threads.count <= MOST_THREADS));
}

static enum capture_result take_tick(struct stream *stream)
{
    struct capture *capture = stream->capture;
    nanoseconds now = capture->context->now;
    if (stream->is_on &&
        (now >= stream->upkeep_at || capture->threads.count != capture->listed_count ||
         kernel_process_has_overdue(capture->kernel, overdue_before(stream))))
        return keep_up(stream);
    take_samples(stream);
    return stream->is_on ? CAPTURE_SAMPLED : capture_tick(capture);
}

enum capture_result stream_tick(struct stream *stream)
{
    if (!stream->is_on && should_stream(stream))
        start(stream);
    enum capture_result result = take_tick(stream);
    if (result == CAPTURE_SAMPLED)
        exact_tick(stream->exact);
    if (result == CAPTURE_GONE || result == CAPTURE_FORBIDDEN) {
        exact_restart(stream->exact);
    } else if (stream->is_on && !should_stream(stream)) {
        stop(stream);
    } else if (stream->is_on && stream->replay.grid.slot != stream->capture->context->slot) {
        stop(stream);
        start(stream);
    }
    return result;
}
