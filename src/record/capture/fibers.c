/*
 * A fiber can start and wait between two ticks, so they are looked for, a few stacks at each tick
 * in turn. A sample holds until the next look at that stack. With many fibers the looks are far
 * apart, which makes each wait's ends less exact, but as much too long as too short.
 */
#include "rbsample/record/capture/fibers.h"
#include "rbsample/base/alloc.h"

enum {
    /* Reading stacks may take this part of the time, and for a while this part of each tick. */
    STEADY_SHARE = 20,
    BURST_SHARE = 4
};
static const nanoseconds MOST_CREDIT = 500 * MILLISECOND;
/* A tick that comes late must not make the next one late too. */
static const nanoseconds LONGEST_TICK = 12 * MILLISECOND;
/* How often to see whether a program that has had no fibers has any. */
static const nanoseconds UNUSED_PERIOD = 4 * MILLISECOND;
/* Threads' serials count from one, and never get this far. */
static const uint32_t FIRST_SERIAL = (uint32_t)1 << 31;

/* What has been recorded of one stack. */
struct lane {
    struct ruby_fiber sampled; /* as it was then */
    struct ruby_stack_hint hint;
    uint32_t serial;   /* zero until it is needed */
    uint32_t fiber_of; /* its thread's serial */
    bool is_announced; /* in this recording */
    bool is_waiting;
};

struct fiber_watch {
    struct capture *capture;
    struct ruby_fiber_pool pool;
    VEC(struct ruby_fiber) fibers; /* these two have an item for each stack of the pool */
    VEC(struct lane) lanes;
    size_t occupied;
    size_t next;          /* the stack whose turn it is */
    size_t unswept;       /* how many to look at before it is sure that nothing has changed */
    size_t unseen;        /* how many have not been looked at in this recording */
    nanoseconds began;    /* these two are the times of ticks: this recording's first, */
    nanoseconds last_ran; /* and the last in which the process ran */
    bool has_begun;
    nanoseconds credit;
    nanoseconds next_poll;
    uint32_t last_serial;
};

struct fiber_watch *fiber_watch_new(struct capture *capture)
{
    struct fiber_watch *watch = xcalloc(1, sizeof *watch);
    *watch = (struct fiber_watch){
        .capture = capture, .credit = MOST_CREDIT, .last_serial = FIRST_SERIAL};
    return watch;
}

void fiber_watch_free(struct fiber_watch *watch)
{
    vec_each (row, &watch->capture->fiber_labels)
        label_memory_free(row->labels);
    table_free(&watch->capture->fiber_labels);
    vec_free(&watch->lanes);
    vec_free(&watch->fibers);
    ruby_fiber_pool_free(&watch->pool);
    free(watch);
}

/* Nothing changes while no thread runs, and what is first seen is taken to have been there. */
static struct event *stamp(const struct fiber_watch *watch, const struct lane *lane,
                           struct event *event)
{
    event->thread = lane->serial;
    event->fiber_of = lane->fiber_of;
    event->tick.begin = watch->unseen ? watch->began : watch->last_ran;
    return event;
}

static void add_event(const struct fiber_watch *watch, const struct lane *lane,
                      enum event_kind kind)
{
    stamp(watch, lane, capture_add_event(watch->capture, NULL, kind));
}

static void end_lane(struct fiber_watch *watch, struct lane *lane)
{
    if (lane->serial)
        add_event(watch, lane, EVENT_THREAD_END);
    lane->serial = 0;
    lane->is_announced = lane->is_waiting = false;
}

static void open_lane(struct fiber_watch *watch, struct lane *lane, uint32_t thread)
{
    if (lane->fiber_of != thread)
        end_lane(watch, lane);
    lane->fiber_of = thread;
    if (!lane->serial)
        lane->serial = ++watch->last_serial;
    if (lane->is_announced)
        return;
    lane->is_announced = true;
    add_event(watch, lane, EVENT_THREAD_START);
    SCOPED_FREE char *name = xasprintf("fiber %u", lane->serial - FIRST_SERIAL);
    add_event(watch, lane, EVENT_THREAD_NAME);
    struct batch *batch = watch->capture->context->batch;
    vec_last(&batch->events)->text = batch_add_text(batch, name);
}

static void stop_waiting(struct fiber_watch *watch, struct lane *lane, const struct ruby_fiber *now)
{
    if (lane->is_waiting)
        add_event(watch, lane, now->ec == lane->sampled.ec ? EVENT_LOST : EVENT_FIBER_END);
    lane->is_waiting = false;
}

static void sample_lane(struct fiber_watch *watch, struct lane *lane,
                        const struct ruby_fiber *fiber)
{
    struct capture *capture = watch->capture;
    struct tick_context *context = capture->context;
    const struct capture_thread *thread = capture_find_thread(capture, fiber->thread);
    bool is_named = thread && thread->announced &&
                    ruby_fiber_stack(capture->target->vm, fiber, &lane->hint, &context->raw.copy,
                                     &context->stack);
    struct fiber_wait wait = is_named ? fiber_wait_of(capture) : (struct fiber_wait){0};
    if (wait.is_scheduled) {
        open_lane(watch, lane, thread->serial);
        remote_addr stack = context->raw.copy.fibers[0].stack;
        struct label_memory **labels = &table_put(&capture->fiber_labels, &stack, NULL)->labels;
        stamp(watch, lane, capture_add_fiber_sample(capture, capture->peers, &wait, labels));
        lane->is_waiting = true;
    } else {
        stop_waiting(watch, lane, fiber);
    }
    lane->sampled = *fiber;
    /* One that is running, that GC overtook or that lacks its peer is tried again at its turn. */
    if ((!is_named && thread) || capture->peers->waits->has_put_off)
        lane->sampled.cfp = 0;
    capture->peers->waits->has_put_off = false;
}

static bool has_moved(const struct lane *lane, const struct ruby_fiber *fiber)
{
    return memcmp(&lane->sampled, fiber, sizeof *fiber) != 0;
}

/* Looks at the next few stacks, but reads no fiber after the deadline. Gives how many. */
static size_t sweep(struct fiber_watch *watch, nanoseconds deadline)
{
    size_t left = watch->fibers.count - watch->next;
    size_t count = left < RUBY_FIBER_BATCH ? left : RUBY_FIBER_BATCH;
    struct ruby_fiber *fibers = watch->fibers.items + watch->next;
    struct lane *lanes = watch->lanes.items + watch->next;
    bool finds_new = watch->occupied != watch->pool.used || watch->fibers.count > count;
    for (size_t i = 0; i < count; i++)
        watch->occupied -= fibers[i].ec != 0;
    ruby_fibers_read(watch->capture->target->vm, &watch->pool, watch->next, count, finds_new,
                     fibers);
    for (size_t i = 0; i < count; i++)
        watch->occupied += fibers[i].ec != 0;

    size_t done = 0;
    for (; done < count; done++) {
        if (!has_moved(&lanes[done], &fibers[done]))
            continue;
        if (done > 0 && clock_now() > deadline)
            break;
        sample_lane(watch, &lanes[done], &fibers[done]);
    }
    watch->next = (watch->next + done) % watch->fibers.count;
    return done;
}

static bool update_pool(struct fiber_watch *watch)
{
    if (!ruby_fiber_pool_update(watch->capture->target->vm, &watch->pool))
        return false;
    while (watch->fibers.count < watch->pool.stacks.count) {
        vec_push(&watch->fibers, {0});
        vec_push(&watch->lanes, {0});
    }
    return watch->fibers.count > 0 && (watch->pool.used || watch->occupied);
}

static size_t less(size_t count, size_t taken)
{
    return count > taken ? count - taken : 0;
}

void fiber_watch_tick(struct fiber_watch *watch, bool has_run)
{
    const struct tick_context *context = watch->capture->context;
    nanoseconds interval = context->tick.end - context->tick.begin;
    interval = interval < LONGEST_TICK ? interval : LONGEST_TICK;
    nanoseconds earned = watch->credit + interval / STEADY_SHARE;
    watch->credit = earned < MOST_CREDIT ? earned : MOST_CREDIT;
    if (!watch->has_begun || has_run) {
        watch->last_ran = context->tick.begin;
        watch->unswept = SIZE_MAX;
    }
    if (!watch->unswept || (watch->has_begun && context->now < watch->next_poll))
        return;
    bool has_fibers = update_pool(watch);
    if (!watch->has_begun) {
        watch->has_begun = true;
        watch->began = context->tick.begin;
        watch->unseen = has_fibers ? watch->fibers.count : 0;
    }
    if (!has_fibers) {
        watch->unswept = watch->unseen = 0;
        watch->next_poll = context->now + UNUSED_PERIOD;
        return;
    }
    if (watch->unswept > watch->fibers.count)
        watch->unswept = watch->fibers.count;

    nanoseconds start = clock_now();
    nanoseconds allowed = interval / BURST_SHARE / context->target_count;
    nanoseconds deadline = start + (watch->credit < allowed ? watch->credit : allowed);
    /* Merely looking at stacks that have not changed gets no more than a batch each millisecond. */
    size_t batches = interval / MILLISECOND + 1;
    nanoseconds now;
    do {
        size_t events = context->batch->events.count;
        size_t done = sweep(watch, deadline);
        watch->unswept = less(watch->unswept, done);
        watch->unseen = less(watch->unseen, done);
        batches -= events == context->batch->events.count;
        now = clock_now();
    } while (watch->unswept && batches && now < deadline);
    watch->credit = less(watch->credit, now - start);
}

void fiber_watch_restart(struct fiber_watch *watch)
{
    watch->has_begun = false;
    watch->credit = MOST_CREDIT;
    vec_each (lane, &watch->lanes) {
        lane->is_announced = false;
        lane->sampled.cfp = 0;
    }
}

void fiber_watch_end(struct fiber_watch *watch)
{
    watch->unseen = 0;
    watch->last_ran = watch->capture->context->tick.begin;
    vec_each (lane, &watch->lanes)
        end_lane(watch, lane);
}
