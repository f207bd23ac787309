/*
 * Time is cut into slots, as for ticks. A sample from the timer takes one slot. A wait takes the
 * slots whose random instants fall in it, so most short waits take none, and are never named.
 */
#include "replay.h"
#include "../capture/account.h"
#include "../capture/foreign.h"
#include "../capture/naming.h"
#include "rbsample/record/capture/peers.h"
#include "rbsample/ruby/kernel/kernel.h"

/* A thread that was not seen to leave its CPU ran on, though the timer may be this late. */
static const nanoseconds LATEST_TIMER = 250 * MILLISECOND;

/* Makes the context's tick the thread's next stretch of time, which never overlaps its last. */
static void place(struct replay *replay, struct capture_thread *thread, uint64_t slot,
                  nanoseconds length)
{
    struct tick_context *context = replay->capture->context;
    struct streamed *streamed = &thread->streamed;
    nanoseconds begin =
        slot * replay->grid.slot > streamed->until ? slot * replay->grid.slot : streamed->until;
    bool ran_on = streamed->is_known && !thread->lasts && context->options->mode == MODE_WALL &&
                  begin < streamed->until + LATEST_TIMER + replay->grid.slot;
    context->tick = (struct tick){ran_on ? streamed->until : begin, begin + length, 0};
    streamed->until = context->tick.end;
}

static void read_gvl(const struct capture *capture, struct capture_thread *thread,
                     const struct kernel_sample *sample)
{
    thread->holds_gvl = sample->gvl_holder == sample->thread;
    thread->may_collect = capture->world.ractors.count == 1 || sample->lock_owner == sample->ractor;
    thread->queued = thread->streamed.is_queued && !thread->holds_gvl;
    thread->waiters = thread->holds_gvl ? thread->streamed.waiters : 0;
}

/* Gives NULL if the sample is lost. */
static struct event *add_sample(struct replay *replay, struct capture_thread *thread,
                                struct kernel_sample *sample, bool is_running)
{
    struct capture *capture = replay->capture;
    struct tick_context *context = capture->context;
    enum naming_result named = NAMING_FAILED;
    if (capture_note_copied_thread(capture, thread, sample) &&
        source_import(context, capture->target, sample, &context->raw)) {
        read_gvl(capture, thread, sample);
        context->raw.span = context->tick;
        named = capture_name_stack(capture, thread);
    }
    if (named != NAMING_FAILED)
        return capture_add_sample(capture, thread, is_running, named);
    capture_lose_sample(capture, thread);
    return NULL;
}

static void add_running(struct replay *replay, struct capture_thread *thread,
                        struct kernel_sample *sample)
{
    nanoseconds before = thread->streamed.until;
    place(replay, thread, grid_slot_at(&replay->grid, sample->time), replay->grid.slot);
    struct event *event = add_sample(replay, thread, sample, true);
    thread->lasts = false;
    thread->streamed.is_known = true;
    thread->streamed.holds_gvl = false;
    if (!event) {
        /* The next sample stands for this one too. */
        nanoseconds begin = replay->capture->context->tick.begin;
        thread->streamed.until = begin > before ? begin : before;
        return;
    }
    /* It may be just entering or leaving a wait, but this is CPU time all the same. */
    event->sample.on_cpu = true;
    event->sample.lasts = false;
    capture_charge_period(replay->capture, event, replay->period);
}

static void add_wait(struct replay *replay, struct capture_thread *thread,
                     struct kernel_sample *sample)
{
    place(replay, thread, replay->next_instant, 0);
    struct event *event = add_sample(replay, thread, sample, !sample->is_in_system_call);
    /* One that cannot be named is left to the next tick, which reads it if it is still waiting. */
    thread->lasts = thread->streamed.is_known = event != NULL;
    if (!event)
        return;
    event->sample.on_cpu = false;
    event->sample.lasts = true;
    if (!peers_finish_late_sample(replay->capture, thread, sample, &event->sample))
        thread->streamed.doubt =
            (struct peer_doubt){thread->sample_event, event->sample.taken, clock_now()};
    replay_adopt(replay, thread);
}

/* A sample from before the last wait's peer was looked up shows that the wait was over by then. */
static void settle_doubt(struct replay *replay, struct capture_thread *thread, nanoseconds time)
{
    struct batch *batch = replay->capture->context->batch;
    struct peer_doubt doubt = thread->streamed.doubt;
    thread->streamed.doubt = (struct peer_doubt){0};
    if (time >= doubt.looked_up || doubt.event > batch->events.count)
        return;
    struct event *event = &batch->events.items[doubt.event - 1];
    if (event->thread == thread->serial && event->sample.taken == doubt.taken)
        peers_take_back(batch, &event->sample);
}

void replay_adopt(struct replay *replay, struct capture_thread *thread)
{
    struct streamed *streamed = &thread->streamed;
    const struct event *event =
        &replay->capture->context->batch->events.items[thread->sample_event - 1];
    streamed->is_known = !thread->wants_retry;
    streamed->holds_gvl = thread->holds_gvl;
    streamed->told_state = event->sample.state;
    streamed->waiters = streamed->told_waiters = event->sample.waiters;
}

/* From 3.3 the thread that wakes another also queues it, and the sleeper runs no code for that. */
static void restate_wait(struct replay *replay, struct capture_thread *thread)
{
    struct streamed *streamed = &thread->streamed;
    enum thread_state state = streamed->is_queued ? STATE_GVL_WAIT : streamed->told_state;
    uint32_t waiters = streamed->holds_gvl ? streamed->waiters : 0;
    if (!thread->lasts || (state == streamed->told_state && waiters == streamed->told_waiters))
        return;
    place(replay, thread, replay->next_instant, 0);
    capture_add_event(replay->capture, thread, EVENT_STATE)->sample =
        (struct sample){.state = state, .waiters = waiters, .lasts = true};
    streamed->told_state = state;
    streamed->told_waiters = waiters;
}

void replay_settle(struct replay *replay)
{
    vec_each (address, &replay->changed) {
        struct capture_thread *thread = capture_find_thread(replay->capture, *address);
        struct kernel_sample *wait = thread->streamed.wait;
        thread->streamed.wait = NULL;
        thread->streamed.has_changed = false;
        if (wait)
            add_wait(replay, thread, wait);
        else
            restate_wait(replay, thread);
        kernel_process_release(replay->capture->kernel, wait);
    }
    replay->changed.count = 0;
}

static void note_change(struct replay *replay, struct capture_thread *thread)
{
    if (!thread->streamed.has_changed)
        vec_push(&replay->changed, thread->ruby.address);
    thread->streamed.has_changed = true;
}

/* Every sample says who queues for its Ractor's GVL, and so has news of other threads. */
static void read_queue(struct replay *replay, const struct kernel_sample *sample)
{
    size_t kept = 0;
    vec_each (address, &replay->queued) {
        struct capture_thread *thread = capture_find_thread(replay->capture, *address);
        if (thread && thread->streamed.ractor != sample->ractor)
            replay->queued.items[kept++] = *address;
        else if (thread)
            thread->streamed.is_queued = false;
    }
    replay->queued.count = kept;

    uint32_t waiters = 0;
    vec_each (address, &sample->gvl_queue) {
        struct capture_thread *thread = capture_find_thread(replay->capture, *address);
        if (*address == sample->gvl_holder)
            continue;
        waiters++;
        if (!thread)
            continue;
        thread->streamed.is_queued = true;
        thread->streamed.ractor = sample->ractor;
        vec_push(&replay->queued, *address);
        if (thread->streamed.told_state != STATE_GVL_WAIT)
            note_change(replay, thread);
    }
    struct capture_thread *holder = capture_find_thread(replay->capture, sample->gvl_holder);
    if (!holder)
        return;
    holder->streamed.waiters = waiters;
    if (holder->streamed.holds_gvl && waiters != holder->streamed.told_waiters)
        note_change(replay, holder);
}

static void add_foreign(struct replay *replay, struct kernel_sample *sample)
{
    struct tick_context *context = replay->capture->context;
    nanoseconds begin = grid_slot_at(&replay->grid, sample->time) * replay->grid.slot;
    context->tick = context->raw.span = (struct tick){begin, begin + replay->grid.slot, 0};
    source_import(context, replay->capture->target, sample, &context->raw);
    foreign_note_sample(replay->capture, sample->inner_tid, replay->period);
}

void replay_sample(struct replay *replay, struct kernel_sample *sample)
{
    struct capture *capture = replay->capture;
    uint64_t instant = grid_slot_after(&replay->grid, sample->time);
    if (instant > replay->next_instant) {
        replay_settle(replay);
        replay->next_instant = instant;
    }
    if (!sample->thread) {
        add_foreign(replay, sample);
        kernel_process_release(capture->kernel, sample);
        return;
    }
    struct capture_thread *thread = capture_add_thread(capture, sample->thread);
    /* It may be newer than the list that was last read. */
    thread->listed |= sample->time >= capture->context->now;
    settle_doubt(replay, thread, sample->time);
    if (sample->has_queue)
        read_queue(replay, sample);
    kernel_process_release(capture->kernel, thread->streamed.wait);
    thread->streamed.wait = NULL;
    if (sample->cause == CAUSE_SWITCH) {
        thread->streamed.wait = sample;
        note_change(replay, thread);
        return;
    }
    add_running(replay, thread, sample);
    kernel_process_release(capture->kernel, sample);
}

void replay_free(struct replay *replay)
{
    vec_free(&replay->changed);
    vec_free(&replay->queued);
}
