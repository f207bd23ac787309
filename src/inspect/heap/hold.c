/*
 * Holding a heap still while it is read. A thread that has the GVL holds up all the others, so
 * only it is stopped. An idle process is read as it is, and again if it turns out to have woken.
 */
#include "hold.h"
#include "rbsample/base/alloc.h"
#include "rbsample/record/capture/threads.h"
#include "rbsample/target/ptrace/tracer_job.h"
#include "rbsample/target/tasks.h"

enum {
    MOST_TRIES = 4
};
/* How long to wait for a GC to end, and for a process that woke to be caught running. */
static const nanoseconds GC_PATIENCE = 30 * SECOND;
static const nanoseconds CATCH_PATIENCE = 2 * SECOND;
static const nanoseconds CATCH_POLL = 50 * MICROSECOND;

/* Equal ones mean that nothing was allocated or collected in between. */
struct heap_state {
    struct ruby_gc gc;
    struct ruby_allocated allocated;
    uint64_t next_slots; /* summed, since from 4.0 the count lags */
};

struct heap_job {
    struct tracer_job job;
    struct ruby_graph_guard guard;
    struct target *target;
    struct heap_reading *reading;
    struct tracer *tracer;
    struct tasks *tasks;
    struct ruby_world world;
    VEC(struct ptrace_stop) stops;
    struct heap_state held;
};

static bool read_heap_state(struct heap_job *self, struct heap_state *state)
{
    struct ruby_vm *vm = self->target->vm;
    *state = (struct heap_state){0};
    vec_each (ractor, &self->world.ractors) {
        struct ruby_newobj_cache allocator;
        bool is_read = ruby_newobj_cache_verify(vm, ractor->address) &&
                       ruby_newobj_cache_read(vm, ractor->address, &allocator);
        for (size_t i = 0; is_read && i < allocator.pool_count; i++)
            state->next_slots += allocator.pools[i].next_slot;
    }
    return ruby_gc_read(vm, &state->gc) && ruby_gc_allocated(vm, &state->allocated);
}

static bool is_unchanged(const struct heap_state *before, const struct heap_state *after)
{
    return !after->gc.running && after->gc.count == before->gc.count &&
           after->gc.phase == before->gc.phase &&
           after->allocated.total == before->allocated.total &&
           after->next_slots == before->next_slots;
}

static void resume_all(struct heap_job *self)
{
    nanoseconds longest = 0;
    vec_each (stop, &self->stops) {
        nanoseconds held = tracer_resume(self->tracer, stop);
        longest = held > longest ? held : longest;
    }
    self->reading->paused += longest;
    self->stops.count = 0;
}

/* Gives false if the Ractor is running, and got away. */
static bool stop_holder(struct heap_job *self, remote_addr ractor)
{
    struct ruby_vm *vm = self->target->vm;
    remote_addr holder = ruby_ractor_gvl_holder(vm, ractor);
    struct ruby_thread thread;
    struct ruby_native_thread native;
    if (!holder || self->job.is_nonblocking || !ruby_thread_read(vm, holder, &thread) ||
        !ruby_thread_native(vm, &thread, &native))
        return true;
    struct task *task = capture_acquire_task(self->tasks, &native);
    if (!task)
        return true;
    struct registers blocked_at;
    struct ptrace_stop stop;
    enum pause_result pause = PAUSE_REFUSED;
    if (!thread.released_gvl && task_inspect(self->tasks, task, &blocked_at) == TASK_RUNNING)
        pause = tracer_pause(self->tracer, task->tid, true, &stop);
    tasks_release(task);
    if (pause == PAUSE_DONE)
        vec_push(&self->stops, stop);
    return pause == PAUSE_REFUSED ||
           (pause == PAUSE_DONE && ruby_ractor_gvl_holder(vm, ractor) == holder);
}

/* Waits for a moment outside GC. Until `catch_until`, that must be one when Ruby code is running.
 */
static bool hold_still(struct heap_job *self, nanoseconds catch_until, struct heap_state *held)
{
    struct ruby_vm *vm = self->target->vm;
    for (nanoseconds deadline = clock_now() + GC_PATIENCE; clock_now() < deadline;) {
        if (!ruby_world_update(vm, &self->world) || !ruby_gc_read(vm, &held->gc))
            return false;
        /* A core stays as it is, even in the middle of a collection. */
        if (self->target->process->memory.is_frozen)
            return read_heap_state(self, held);
        bool is_held = !held->gc.running;
        vec_each (ractor, &self->world.ractors)
            is_held = is_held && stop_holder(self, ractor->address);
        if (is_held && read_heap_state(self, held) && !held->gc.running &&
            (self->stops.count > 0 || clock_now() >= catch_until))
            return true;
        resume_all(self);
        tracer_sleep_until(self->tracer, clock_now() + CATCH_POLL);
    }
    return false;
}

static bool is_still(struct heap_job *self)
{
    struct heap_state now;
    return read_heap_state(self, &now) && is_unchanged(&self->held, &now);
}

static bool may_go_on(struct ruby_graph_guard *guard)
{
    return is_still(CONTAINER_OF(guard, struct heap_job, guard));
}

/* Gives whether no class can have been freed or moved before that was done. */
static bool complete(struct heap_job *self)
{
    struct ruby_gc after;
    if (!self->reading->complete)
        return true;
    self->reading->complete(self->reading);
    return ruby_gc_read(self->target->vm, &after) &&
           after.major_count == self->held.gc.major_count && !(after.compacts && after.running);
}

/* A reading is completed once the process runs again, unless GC has overtaken that before. */
static void read_until_exact(struct heap_job *self)
{
    struct heap_reading *reading = self->reading;
    int tries = self->target->process->memory.is_frozen ? 1 : MOST_TRIES;
    bool completes_first = false;
    nanoseconds catch_until = 0;
    while (tries-- > 0 && !reading->is_exact && reading->outcome != HEAP_READ_REFUSED &&
           hold_still(self, catch_until, &self->held)) {
        enum heap_read outcome = reading->read(reading, &self->world, tries ? &self->guard : NULL);
        bool was_still = is_still(self);
        if (!completes_first)
            resume_all(self);
        bool is_complete = outcome == HEAP_READ && complete(self);
        resume_all(self);
        /* What has been completed stands, even if a later try fails. */
        if (outcome == HEAP_READ || !reading->complete)
            reading->outcome = outcome;
        reading->gc_runs = self->held.gc.count;
        reading->is_exact = was_still && is_complete;
        completes_first |= outcome == HEAP_READ && was_still && !is_complete;
        catch_until = self->job.is_nonblocking ? 0 : clock_now() + CATCH_PATIENCE;
    }
}

static void run(struct tracer_job *job, struct tracer *tracer)
{
    struct heap_job *self = CONTAINER_OF(job, struct heap_job, job);
    self->tracer = tracer;
    self->tasks = process_open_tasks(self->target->process);
    read_until_exact(self);
    tasks_free(self->tasks);
    ruby_world_free(&self->world);
    vec_free(&self->stops);
}

bool heap_hold_and_read(struct target *target, bool is_nonblocking, struct heap_reading *reading,
                        struct error *error)
{
    struct heap_job self = {
        .job = {run, is_nonblocking}, .guard = {may_go_on}, .target = target, .reading = reading};
    reading->outcome = HEAP_READ_FAILED;
    return tracer_job_run(&self.job, error);
}
