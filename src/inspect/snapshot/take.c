/* A snapshot is a few ticks, of which each thread's last sample is kept. */
#include "job.h"
#include "rbsample/record/discovery/discovery.h"
#include "rbsample/target/core/core.h"
#include "rbsample/target/live/process.h"
#include "rbsample/target/live/procfs.h"
#include "rbsample/target/ptrace/tracer_job.h"

enum {
    TICKS_FOR_WHOLE = 20, /* after this many, part of a stack will do */
    /* A compacting GC hides every stack until it is done. */
    TICKS_FOR_ANY = 1500
};

struct snapshot_job {
    struct tracer_job job;
    struct sample_watcher watcher;
    struct record_options options;
    target_list targets;
    struct discovery *discovery;
    struct batch batch;
    size_t applied; /* of its events */
    struct tick_context context;
    struct snapshot_reading reading;
};

DEFINE_SCOPED(struct capture, capture_free)
DEFINE_SCOPED(struct peers, peers_free)

static void apply(struct snapshot_job *self, const struct event *event)
{
    struct snapshot_process *process = self->reading.process;
    struct snapshot_thread *thread = snapshot_thread_by_id(process, event->thread);
    if (event->kind == EVENT_THREAD_START) {
        thread = vec_extend(&process->threads, 1);
        for (; thread > process->threads.items && thread[-1].id > event->thread; thread--)
            *thread = thread[-1];
        *thread = (struct snapshot_thread){
            .id = event->thread, .main = event->is_main, .state = STATE_WAIT};
    } else if (event->kind == EVENT_WARNING) {
        struct error warning = batch_warning(&self->batch, event);
        discovery_warn(self->discovery, &warning);
    } else if (thread && event->kind == EVENT_THREAD_NAME) {
        thread->name = snapshot_keep(self->reading.snapshot, batch_text(&self->batch, event->text));
    } else if (thread && event->kind == EVENT_THREAD_END) {
        snapshot_thread_free(thread);
        size_t after = (size_t)(process->threads.items + --process->threads.count - thread);
        memmove(thread, thread + 1, after * sizeof *thread);
    }
}

static void apply_new_events(struct snapshot_job *self)
{
    while (self->applied < self->batch.events.count)
        apply(self, &self->batch.events.items[self->applied++]);
}

static bool has_crashed(const struct snapshot_job *self, const struct task *task)
{
    const struct process *process = self->reading.capture->target->process;
    return self->reading.request->core && task && core_crash(process).signal &&
           core_crash(process).tid == task->tid;
}

/* The thread runs again by now, so nothing here lengthens its pause. */
static void on_sample(struct sample_watcher *watcher, struct capture_thread *sampled,
                      const struct stack_request *request, const struct event *event)
{
    struct snapshot_job *self = CONTAINER_OF(watcher, struct snapshot_job, watcher);
    struct snapshot_reading *reading = &self->reading;
    const struct ruby_stack_copy *copy = &self->context.raw.copy;
    apply_new_events(self);
    struct snapshot_thread *thread = snapshot_thread_by_id(reading->process, sampled->serial);
    if (!thread || event->sample.repeats_stack)
        return;
    thread->has_crashed = has_crashed(self, sampled->task);
    snapshot_set_sample(reading, thread, event);

    struct waits *waits = reading->peers->waits;
    peers_find_for_thread(reading->peers, reading->capture, request, thread->state);
    snapshot_set_waits(reading->snapshot, thread, &reading->peers->found);
    thread->has_blocked_time = waits && request->task_state == TASK_BLOCKED &&
                               waits->blocked_for(waits, sampled->task, &thread->blocked_time);

    bool may_use_registers = !copy->stopped || elf_space_has_generated(event->target->space);
    snapshot_read_values(reading, thread,
                         event->sample.on_cpu && !sampled->ruby.released_gvl && may_use_registers);
    struct snapshot_links *links = table_find(&reading->links, &thread->id);
    sampled->lasts &= !links->lacks_values;
    links->running.count = 0;
    for (size_t i = 0; i < copy->fiber_count; i++)
        vec_push(&links->running, copy->fibers[i].extent.ec);
}

static bool lacks_values(struct snapshot_reading *reading)
{
    vec_each (links, &reading->links) {
        if (links->lacks_values && snapshot_thread_by_id(reading->process, links->id))
            return true;
    }
    return false;
}

static bool has_every_stack(struct snapshot_reading *reading, bool whole)
{
    const struct snapshot_process *process = reading->process;
    vec_each (thread, &process->threads) {
        bool partial = !thread->frames.count || thread->frames.items[0].kind == FUNC_NOTE;
        if (!thread->was_read || (whole && partial))
            return false;
    }
    return !whole ||
           (process->threads.count == reading->capture->threads.count && !lacks_values(reading));
}

/* Returns false if the process has gone. */
static bool sample_threads(struct snapshot_job *self)
{
    struct snapshot_reading *reading = &self->reading;
    /* A thread without the GVL is stopped for its native stack only when seen busy twice. */
    int least = self->options.native == NATIVE_NONE ? 1 : 2;
    int most = reading->request->core ? TICKS_FOR_WHOLE : TICKS_FOR_ANY;
    for (int tick = 1; tick <= most; tick++) {
        self->context.now = clock_now();
        batch_clear(&self->batch);
        self->applied = 0;
        enum capture_result result = capture_tick(reading->capture);
        if (result == CAPTURE_GONE || result == CAPTURE_FORBIDDEN)
            return false;
        apply_new_events(self);
        if (tick >= least && has_every_stack(reading, tick < TICKS_FOR_WHOLE))
            break;
        tracer_sleep_until(self->context.tracer, clock_now() + MILLISECOND);
    }
    vec_each (row, &reading->capture->threads) {
        struct snapshot_thread *thread =
            snapshot_thread_by_id(reading->process, row->thread->serial);
        if (thread && row->thread->task) {
            thread->tid = row->thread->task->tid;
            thread->has_crashed = has_crashed(self, row->thread->task);
        }
    }
    return true;
}

static void warn_of_gaps(struct snapshot_job *self)
{
    struct snapshot_reading *reading = &self->reading;
    struct error warning;
    if (!has_every_stack(reading, false))
        error_set(&warning, "some threads of process %d could not be read, and have no frames",
                  reading->process->pid);
    else if (lacks_values(reading))
        error_set(&warning, "GC kept some values in process %d from being read",
                  reading->process->pid);
    else
        return;
    error_remedy(&warning, reading->request->core
                               ? "The core is damaged, or was made while GC moved objects."
                               : "A long compaction does this. Try again.");
    discovery_warn(self->discovery, &warning);
}

static void end_reading(struct snapshot_reading *reading)
{
    vec_each (links, &reading->links) {
        vec_free(&links->running);
        vec_free(&links->pool_holders);
    }
    table_free(&reading->links);
    table_free(&reading->fiber_ids);
    composer_free(&reading->composer);
    *reading =
        (struct snapshot_reading){.snapshot = reading->snapshot, .request = reading->request};
}

static void read_process(struct snapshot_job *self, struct target *target)
{
    SCOPED(capture_free_scoped) struct capture *capture = capture_new(&self->context, target);
    SCOPED(peers_free_scoped) struct peers *peers = peers_new(target, WAIT_THOROUGH);
    struct snapshot_reading *reading = &self->reading;
    struct proc_stat stat;
    struct snapshot_process process = {
        .is_stopped = !reading->request->core && proc_stat_read(target->process->pid, &stat) &&
                      stat.state == 'T',
        .pid = target->process->pid,
        .title = snapshot_keep(reading->snapshot, target->first_title),
        .ruby_version = snapshot_keep(reading->snapshot, ruby_vm_info(target->vm)->version),
    };
    reading->process = &process;
    reading->capture = capture;
    reading->peers = peers;
    if (reading->request->wants_locals)
        snapshot_find_main_object(reading);
    if (sample_threads(self)) {
        if (reading->request->core)
            snapshot_mark_crash(reading);
        snapshot_read_fibers(reading);
        snapshot_find_deadlocks(reading);
        snapshot_find_idle(&process);
        warn_of_gaps(self);
        vec_push(&reading->snapshot->processes, process);
    } else {
        snapshot_process_free(&process);
    }
    end_reading(reading);
}

static void read_all(struct tracer_job *job, struct tracer *tracer)
{
    struct snapshot_job *self = CONTAINER_OF(job, struct snapshot_job, job);
    self->context.tracer = tracer;
    vec_each (target, &self->targets)
        read_process(self, *target);
}

static bool attach(struct snapshot_job *self, struct error *error)
{
    const struct snapshot_request *request = self->reading.request;
    if (!request->core)
        return discovery_attach(self->discovery, request->pid, &self->targets, error);
    struct target *target =
        discovery_attach_core(self->discovery, request->core, request->root, error);
    if (target)
        vec_push(&self->targets, target);
    return target != NULL;
}

bool snapshot_take(struct snapshot *snapshot, const struct snapshot_request *request,
                   const struct record_options *options, struct error *error)
{
    live_set_descriptor_limit(UINT64_MAX);
    SCOPED(discovery_free_scoped) struct discovery *discovery = discovery_new(options);
    SCOPED_FREE struct snapshot_job *self = xcalloc(1, sizeof *self);
    self->options = *options;
    self->options.nonblocking |= request->core != NULL;
    if (request->core && request->shows_crash_natively)
        self->options.native = NATIVE_AUTO;
    self->job = (struct tracer_job){read_all, self->options.nonblocking};
    self->watcher.sampled = on_sample;
    self->discovery = discovery;
    self->reading = (struct snapshot_reading){.snapshot = snapshot, .request = request};
    self->context.options = &self->options;
    self->context.labeller = labeller_new(&self->options);
    self->context.batch = &self->batch;
    self->context.watcher = &self->watcher;
    bool is_attached = attach(self, error);
    if (is_attached && tracer_job_run(&self->job, error))
        error_set(error, "process %d has exited", request->pid);
    for (struct error warning; discovery_next_warning(discovery, &warning);)
        vec_push(&snapshot->warnings, warning);
    if (!is_attached && request->core && snapshot_salvage_core(snapshot, request))
        vec_push(&snapshot->warnings, *error);
    vec_free(&self->targets);
    batch_free(&self->batch);
    tick_context_free(&self->context);
    return snapshot->processes.count > 0;
}
