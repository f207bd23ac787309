/* One process at one tick: who has the GVL, which threads need a new sample, and their CPU time. */
#include "rbsample/record/capture/capture.h"
#include "cpu.h"
#include "foreign.h"
#include "rbsample/base/alloc.h"
#include "rbsample/record/capture/fibers.h"
#include "sample.h"

/* Parked M:N threads have no task to tell us that they ran, so they are read in turn. */
enum {
    PARKED_PER_TICK = 16
};

/* If a thread has ended this lately, a new one is taken to be short-lived too. */
static const nanoseconds FLEETING = 20 * MILLISECOND;

struct capture *capture_new(struct tick_context *context, struct target *target)
{
    struct capture *capture = xcalloc(1, sizeof *capture);
    capture->context = context;
    capture->target = target;
    labeller_adopt(context->labeller, target->vm);
    capture->tasks = process_open_tasks(target->process);
    struct source_setup setup = {context, target, capture->tasks, NULL};
    capture->no_stop_source = no_stop_source_new(&setup);
    capture->running_source = running_source_new(&setup);
    if (context->options->mode == MODE_WALL && !context->watcher) {
        capture->peers = peers_new(target, WAIT_SPARING);
        capture->fibers = fiber_watch_new(capture);
    }
    return capture;
}

bool capture_use_kernel(struct capture *capture, struct error *error)
{
    capture->kernel = source_open_kernel(capture->context, capture->target, error);
    capture->running_source = running_source_new(
        &(struct source_setup){capture->context, capture->target, capture->tasks, capture->kernel});
    return capture->kernel != NULL;
}

void capture_free(struct capture *capture)
{
    capture_free_threads(capture);
    foreign_free(capture);
    if (capture->fibers) {
        fiber_watch_free(capture->fibers);
        peers_free(capture->peers);
    }
    if (capture->running_source)
        capture->running_source->free(capture->running_source);
    capture->no_stop_source->free(capture->no_stop_source);
    kernel_process_free(capture->kernel);
    ruby_world_free(&capture->world);
    tasks_free(capture->tasks);
    free(capture);
}

/* The waiting is blamed on the holder or, between two, on the next one. */
static void read_gvl(struct capture *capture, const struct ruby_ractor *ractor)
{
    struct capture_thread *holder = capture_find_thread(capture, ractor->gvl_holder);
    struct capture_thread *blamed = holder;
    if (holder) {
        holder->holds_gvl = true;
        holder->may_collect = ractor->address == capture->world.collecting_ractor;
    }
    vec_each (address, &ractor->gvl_queue.members) {
        struct capture_thread *waiter = capture_find_thread(capture, *address);
        if (!waiter || waiter == holder)
            continue;
        waiter->queued = true;
        blamed = blamed ? blamed : waiter;
        blamed->waiters++;
    }
}

/* A stack is reused only if the thread was blocked when it was read, and has not run since. */
static bool needs_sample(const struct capture *capture, const struct capture_thread *thread,
                         nanoseconds now)
{
    return !thread->lasts || thread->queued != thread->was_queued ||
           (thread->task && thread->task->has_run) ||
           (now >= thread->name_due_at && capture->tasks->last_ran >= thread->name_read_at);
}

static void sample_the_rest(struct capture *capture)
{
    size_t count = capture->threads.count;
    size_t first = capture->parked_turn % count;
    size_t parked = 0;
    for (size_t i = 0; i < count; i++) {
        size_t at = (first + i) % count;
        struct capture_thread *thread = capture->threads.items[at].thread;
        if (thread->holds_gvl || thread->waiters)
            continue;
        bool its_turn = thread->shares_task && parked++ < PARKED_PER_TICK;
        if (its_turn)
            capture->parked_turn = at + 1;
        if (its_turn || needs_sample(capture, thread, capture->context->now))
            capture_sample_thread(capture, thread);
    }
}

static void forget_tick(struct capture_thread *thread)
{
    thread->holds_gvl = thread->queued = false;
    thread->waiters = 0;
    thread->sample_event = 0;
}

void capture_read_gvls(struct capture *capture)
{
    vec_each (row, &capture->threads)
        forget_tick(row->thread);
    vec_each (ractor, &capture->world.ractors)
        read_gvl(capture, ractor);
}

static void sample_threads(struct capture *capture)
{
    bool relists =
        capture->world.threads_changed || capture->threads.count != capture->listed_count;
    if (relists)
        capture_add_listed_threads(capture);
    capture_read_gvls(capture);
    if (capture->context->now < capture->last_end_at + FLEETING) {
        vec_each (row, &capture->threads) {
            if (row->thread->holds_gvl)
                capture_sample_newcomer(capture, row->thread);
        }
    }
    vec_each (row, &capture->threads) {
        if (row->thread->serial)
            continue;
        capture_serve_sources(capture);
        capture_refresh_thread(capture, row->thread);
    }
    /* Holders come first, while what was read of their GVLs is fresh. */
    vec_each (row, &capture->threads) {
        struct capture_thread *blamed = row->thread;
        if ((blamed->holds_gvl || blamed->waiters) && !blamed->sample_event)
            capture_sample_thread(capture, blamed);
    }
    tasks_poll(capture->tasks, capture->context->now);
    if (relists)
        capture_drop_unlisted_threads(capture);
    if (capture->threads.count)
        sample_the_rest(capture);
    capture_charge_tick(capture);
    foreign_tick(capture);
}

enum capture_result capture_read_world(struct capture *capture)
{
    struct target *target = capture->target;
    if (process_is_gone(target->process))
        return CAPTURE_GONE;
    if (ruby_world_update(target->vm, &capture->world))
        return CAPTURE_SAMPLED;
    enum process_liveness liveness =
        process_liveness(target->process, ruby_vm_info(target->vm)->roots.vm);
    if (liveness != PROCESS_ALIVE)
        return liveness == PROCESS_GONE ? CAPTURE_GONE : CAPTURE_FORBIDDEN;
    capture->context->batch->stats.lost_samples++;
    return CAPTURE_LOST;
}

enum capture_result capture_tick(struct capture *capture)
{
    enum capture_result result = capture_read_world(capture);
    if (result == CAPTURE_SAMPLED)
        sample_threads(capture);
    return result;
}

void capture_end(struct capture *capture, enum capture_result why)
{
    vec_each (row, &capture->threads)
        capture_end_thread(capture, row->thread);
    capture_hand_over_rest(capture);
    foreign_end_all(capture);
    if (capture->kernel)
        kernel_process_close(capture->kernel);
    if (capture->fibers)
        fiber_watch_end(capture->fibers);
    if (why == CAPTURE_GONE)
        capture_add_event(capture, NULL, EVENT_TARGET_GONE)->signal =
            process_fatal_signal(capture->target->process);
    else
        capture_add_event(capture, NULL, EVENT_TARGET_FORBIDDEN);
}

void capture_restart(struct capture *capture)
{
    capture_hand_over_rest(capture);
    foreign_end_all(capture);
    if (capture->fibers)
        fiber_watch_restart(capture->fibers);
    vec_each (row, &capture->threads) {
        capture_hand_over_cpu(capture, row->thread);
        row->thread->announced = row->thread->lasts = false;
        row->thread->gc_run = 0;
    }
}
