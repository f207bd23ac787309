/* Sampling page faults, and following those in large buffers and in C extensions' memory. */
#include "growth.h"

#include <unistd.h>

enum {
    SHORTEST_PERIOD = 4,
    /* A thread's period changes only when it stops, so a burst must not leave it very long. */
    LONGEST_PERIOD = 512,
    /* Stops in a second, for each percent of the target's time that sampling may take. */
    STOPS_PER_PERCENT = 64
};
static const nanoseconds RECENT = 200 * MILLISECOND;

/* A fixed period would fall in step with a loop. */
static uint64_t draw_period(struct growth *growth, uint64_t mean)
{
    return 1 + random_below(&growth->random, 2 * mean - 1);
}

static void drop_lost_threads(struct growth *growth)
{
    struct fault_sampling *faults = &growth->faults;
    for (size_t i = faults->threads.count; i-- > 0;) {
        pid_t tid = faults->threads.items[i].tid;
        if (table_find(&growth->watchpoints->threads, &tid))
            continue;
        fault_counter_close(&faults->threads.items[i].counter);
        table_remove(&faults->threads, &tid);
    }
}

void faults_tick(struct growth *growth)
{
    struct fault_sampling *faults = &growth->faults;
    const struct watchpoint_set *watched = growth->watchpoints;
    if (faults->losses != watched->losses)
        drop_lost_threads(growth);
    faults->losses = watched->losses;
    for (size_t i = 0; faults->threads.count < watched->threads.count && i < watched->threads.count;
         i++) {
        bool is_new;
        struct fault_thread *thread =
            table_put(&faults->threads, &watched->threads.items[i].tid, &is_new);
        if (!is_new)
            continue;
        thread->period = SHORTEST_PERIOD;
        fault_counter_open(&thread->counter, thread->tid, draw_period(growth, thread->period));
        tracer_serve(growth->capture->context->tracer);
    }
}

void faults_let_go(struct growth *growth)
{
    vec_each (thread, &growth->faults.threads)
        fault_counter_close(&thread->counter);
    table_free(&growth->faults.threads);
}

static void renew_period(struct growth *growth, struct fault_thread *thread)
{
    struct fault_sampling *faults = &growth->faults;
    const struct tick_context *context = growth->capture->context;
    double kept = (double)RECENT / (double)(RECENT + (context->now - faults->last_fault));
    faults->recent_faults = faults->recent_faults * kept + (double)thread->period;
    faults->last_fault = context->now;
    double rate = faults->recent_faults * (double)SECOND / (double)RECENT;
    double period = rate / (STOPS_PER_PERCENT * context->options->allocation_cost);
    thread->period = period < SHORTEST_PERIOD  ? SHORTEST_PERIOD
                     : period > LONGEST_PERIOD ? LONGEST_PERIOD
                                               : (uint64_t)period;
    fault_counter_set_period(&thread->counter, draw_period(growth, thread->period));
}

/*
 * A fault in a slot or a small buffer goes to whoever happens to be first on the page, and that is
 * mostly garbage. Those are left to the sampled slots, which know what became of their objects.
 */
static void sample_fault(struct growth *growth, const struct ptrace_stop *trap, remote_addr address,
                         double weight)
{
    struct ruby_vm *vm = growth->capture->target->vm;
    uint64_t page_size = (uint64_t)getpagesize();
    struct clues clues;
    struct ruby_buffer_owner owner;
    mallocs_find_owners(growth);
    clues_gather(growth, trap, &clues);
    bool is_owned = ruby_buffer_owner_find(vm, clues.words, clues.count, address, &owner);
    if (is_owned ? owner.object.buffer < LARGE_BUFFER || mallocs_cover(growth, &owner, address)
                 : blocks_cover(&growth->blocks, address))
        return;
    struct batch *batch = growth->capture->context->batch;
    struct batch_mark before = batch_mark(batch);
    bool is_in_extension;
    uint64_t serial = growth_add_sample(growth, trap->tid, SAMPLED_FAULT, &is_in_extension);
    struct profile_fate fate = growth_fate(serial, weight, page_size);
    if (serial && is_owned)
        survivors_add_buffer(growth->survivors, growth->capture, &owner, fate);
    else if (serial && is_in_extension)
        blocks_add(&growth->blocks, growth->capture,
                   (struct block){.address = address, .fate = fate});
    else
        batch_rewind(batch, before);
}

bool faults_take_trap(struct growth *growth, const struct ptrace_stop *trap)
{
    struct fault_thread *thread = table_find(&growth->faults.threads, &trap->tid);
    struct page_fault fault;
    if (!thread || !thread->counter.ring || thread->counter.fd != trap->trap)
        return false;
    /* A signal that was blocked comes late, when the thread is elsewhere. */
    if (fault_counter_take(&thread->counter, &fault) && fault.is_fresh &&
        fault.pc == trap->registers.values[REGISTER_PC])
        sample_fault(growth, trap, fault.address, (double)thread->period);
    renew_period(growth, thread);
    return true;
}
