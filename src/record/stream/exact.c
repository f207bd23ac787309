/*
 * Three words are watched: the GVL's holder, the tail of its queue, and the collector's flags. A
 * thread waits from when it becomes the tail until it becomes the holder.
 */
#include "exact.h"
#include "rbsample/base/alloc.h"
#include "rbsample/ruby/kernel/kernel.h"

#include <errno.h>

/* A write costs the target about 15 microseconds in a virtual machine. */
enum {
    LASTING_RATE = 10000, /* of writes a second */
    BURST = 125000,
    MOST_TRIES = 50
};

struct waiter {
    remote_addr thread;
    nanoseconds since;
};

/* Times are monotonic. */
struct exact {
    struct capture *capture;
    bool is_on;
    bool is_over;
    uint32_t tries;
    uint64_t overflows;
    nanoseconds debt; /* the time by which the writes so far will have been paid off */
    remote_addr ractor;
    struct ruby_watched_words words;

    remote_addr holder;
    remote_addr last_holder;
    nanoseconds held_since;
    TABLE(struct waiter) waiters;
    nanoseconds counted_until;
    nanoseconds caused; /* the waiting that others have done in this hold */

    struct ruby_gc gc;
    nanoseconds paused_since; /* zero outside a pause */
    uint64_t gc_count;
};

struct exact *exact_new(struct capture *capture)
{
    struct exact *exact = xcalloc(1, sizeof *exact);
    exact->capture = capture;
    return exact;
}

void exact_free(struct exact *exact)
{
    if (exact)
        table_free(&exact->waiters);
    free(exact);
}

/* A thread that has ended already gets a track with no name or tid, so that its intervals count. */
static void stand_in_for(struct capture *capture, struct capture_thread *thread)
{
    struct ruby_thread ended = {.address = thread->ruby.address, .self = thread->ruby.address};
    capture_note_thread(capture, thread, thread->serial ? &thread->ruby : &ended, NO_TASK);
    thread->shares_task = false;
}

/* A thread that has begun since the last tick is read now, while it may still be there. */
static struct capture_thread *thread_at(struct exact *exact, remote_addr address, nanoseconds time)
{
    struct capture *capture = exact->capture;
    struct capture_thread *thread = capture_add_thread(capture, address);
    nanoseconds slot = capture->context->slot;
    nanoseconds begin = (time - capture->context->origin) / slot * slot;
    struct tick tick = capture->context->tick;
    thread->listed |= time >= capture->context->now;
    capture->context->tick = (struct tick){begin, begin, 0};
    if (!thread->announced && !capture_refresh_thread(capture, thread))
        stand_in_for(capture, thread);
    capture->context->tick = tick;
    return thread->announced ? thread : NULL;
}

static void add_interval(struct exact *exact, remote_addr address, enum interval_kind kind,
                         struct tick times, uint64_t detail)
{
    struct capture_thread *thread = thread_at(exact, address, times.begin);
    nanoseconds origin = exact->capture->context->origin;
    if (!thread || times.end <= times.begin)
        return;
    capture_add_event(exact->capture, thread, EVENT_INTERVAL)->interval =
        (struct profile_interval){kind, times.begin - origin, times.end - times.begin, detail};
}

static void count_waiting(struct exact *exact, nanoseconds time)
{
    if (time <= exact->counted_until)
        return;
    exact->caused += (time - exact->counted_until) * exact->waiters.count;
    exact->counted_until = time;
}

/* The waiting between two holds is blamed on the second, whose waking it is. */
static void end_hold(struct exact *exact, nanoseconds time)
{
    if (!exact->holder)
        return;
    add_interval(exact, exact->holder, INTERVAL_HOLD, (struct tick){exact->held_since, time, 0},
                 exact->caused);
    exact->caused = 0;
}

static void change_holder(struct exact *exact, remote_addr holder, nanoseconds time)
{
    if (holder == exact->holder)
        return;
    end_hold(exact, time);
    exact->holder = holder;
    exact->held_since = time;
    if (!holder)
        return;
    thread_at(exact, holder, time);
    exact->capture->context->batch->stats.gvl_handoffs +=
        exact->last_holder && holder != exact->last_holder;
    exact->last_holder = holder;
    const struct waiter *waiter = table_find(&exact->waiters, &holder);
    if (waiter)
        add_interval(exact, holder, INTERVAL_WAIT, (struct tick){waiter->since, time, 0}, 0);
    table_remove(&exact->waiters, &holder);
}

static void add_waiter(struct exact *exact, remote_addr thread, nanoseconds time)
{
    bool is_new = false;
    struct waiter *waiter = thread && exact->waiters.count < RUBY_THREAD_LIMIT
                                ? table_put(&exact->waiters, &thread, &is_new)
                                : NULL;
    if (is_new)
        waiter->since = time;
}

static void end_pause(struct exact *exact, nanoseconds time)
{
    remote_addr thread = exact->holder ? exact->holder : exact->last_holder;
    if (exact->paused_since && thread)
        add_interval(exact, thread, exact->gc.minor ? INTERVAL_MINOR_GC : INTERVAL_MAJOR_GC,
                     (struct tick){exact->paused_since, time, 0}, exact->gc.count);
}

static void change_gc(struct exact *exact, struct kernel_sample *write)
{
    if (!ruby_kernel_gc(exact->capture->target->vm, write, &exact->gc))
        return;
    if (exact->gc.count > exact->gc_count) {
        exact->capture->context->batch->stats.collections += exact->gc.count - exact->gc_count;
        exact->gc_count = exact->gc.count;
    }
    if (!exact->gc.running) {
        end_pause(exact, write->time);
        exact->paused_since = 0;
    } else if (!exact->paused_since) {
        exact->paused_since = write->time;
    }
}

static void end_all(struct exact *exact, nanoseconds now)
{
    count_waiting(exact, now);
    now = exact->counted_until;
    end_pause(exact, now);
    end_hold(exact, now);
    exact->paused_since = exact->paused_since ? now : 0;
    exact->held_since = now;
    vec_each (waiter, &exact->waiters) {
        add_interval(exact, waiter->thread, INTERVAL_WAIT, (struct tick){waiter->since, now, 0}, 0);
        waiter->since = now;
    }
}

static void give_up(struct exact *exact, const char *why, const char *remedy)
{
    struct capture *capture = exact->capture;
    struct error warning;
    error_set(&warning,
              "--exact is off for process %d, whose GVL and GC are sampled from here on: %s",
              capture->target->process->pid, why);
    error_remedy(&warning, "%s", remedy);
    tick_warn(capture->context, capture->target, &warning);
    exact_hold(exact);
    capture->context->batch->stats.exact_failures++;
    exact->is_over = true;
}

void exact_add(struct exact *exact, struct kernel_sample *write)
{
    if (!exact || !exact->is_on)
        return;
    exact->capture->context->batch->stats.exact_writes++;
    count_waiting(exact, write->time);
    if (write->written == exact->words.gvl_holder)
        change_holder(exact, write->value, write->time);
    else if (write->written == exact->words.queue_tail)
        add_waiter(exact, ruby_queue_tail(exact->capture->target->vm, exact->ractor, write->value),
                   write->time);
    else
        change_gc(exact, write);

    const nanoseconds price = SECOND / LASTING_RATE;
    exact->debt = (exact->debt > write->time ? exact->debt : write->time) + price;
    if (exact->debt > write->time + BURST * price)
        give_up(exact, "it hands the GVL over or collects so often that watching slows it down",
                "Record it without --exact, or for a shorter time.");
}

static void explain_refusal(struct exact *exact, int cause)
{
    if (cause == EAGAIN)
        give_up(exact, "its threads start faster than they can be given watchpoints",
                "Start it with `rbsample record --exact -- COMMAND`.");
    else if (cause == ENOSPC)
        give_up(exact, "it takes three of a thread's watchpoints, and they are in use",
                "End the debugger that has them, or the other rbsample with --exact, "
                "--allocations or --retained.");
    else
        give_up(exact, strerror(cause),
                "The kernel refused a watchpoint. `rbsample doctor` says more.");
}

/* The state is read before the watchpoints are set, so that no write is taken for an older one. */
static void start(struct exact *exact)
{
    struct capture *capture = exact->capture;
    const struct ruby_ractor *ractor = capture->world.ractors.items;
    struct ruby_watched_words words = ruby_watched_words(capture->target->vm, ractor->address);
    const struct kernel_watch watches[] = {{words.gvl_holder, sizeof(remote_addr)},
                                           {words.queue_tail, sizeof(remote_addr)},
                                           {words.gc_running, 1}};
    exact->overflows = kernel_program_overflows(capture->context->kernel);
    ruby_gc_read(capture->target->vm, &exact->gc);
    if (!kernel_watch_start(capture->kernel, watches, words.gc_running ? 3 : 2)) {
        if (errno != ESRCH && (errno != EAGAIN || ++exact->tries == MOST_TRIES))
            explain_refusal(exact, errno);
        return;
    }
    exact->is_on = true;
    exact->ractor = ractor->address;
    exact->words = words;
    exact->gc_count = exact->gc.count;
    exact->holder = exact->last_holder = ractor->gvl_holder;
    exact->held_since = exact->counted_until = capture->context->now;
    vec_each (thread, &ractor->gvl_queue.members)
        add_waiter(exact, *thread, capture->context->now);
}

void exact_tick(struct exact *exact)
{
    if (!exact || exact->is_over || exact->capture->world.ractors.count == 0)
        return;
    struct capture *capture = exact->capture;
    if (capture->world.ractors.count > 1)
        give_up(exact, "each of its Ractors has a GVL, and a thread has only four watchpoints",
                "Record it without --exact.");
    else if (!exact->is_on)
        start(exact);
    else if (kernel_program_overflows(capture->context->kernel) != exact->overflows)
        give_up(exact, "events came faster than they could be read, and some were lost",
                "Use a lower --rate, --native none or --no-children.");
}

void exact_restart(struct exact *exact)
{
    if (exact && exact->is_on)
        end_all(exact, exact->capture->context->now);
}

void exact_hold(struct exact *exact)
{
    if (!exact || !exact->is_on)
        return;
    kernel_watch_stop(exact->capture->kernel);
    end_all(exact, exact->counted_until);
    table_clear(&exact->waiters);
    exact->paused_since = 0;
    exact->is_on = false;
}
