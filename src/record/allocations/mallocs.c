/*
 * Sampling calls of malloc. No watchpoint can pick out the large ones, so for a random few of the
 * ticks every call stops its thread. A program that seldom calls malloc is watched all the time.
 */
#include "growth.h"

enum {
    /* A smaller block of C code's is followed only by a chance in proportion to its size. */
    SURE_BLOCK = 4096,
    COST_MEMORY = 32,
    /* A process that mostly waits may be slowed this many times more, while it runs. */
    IDLE_FACTOR = 8
};
/* No tick is held up for longer. The calls that come after that in it are missed. */
static const nanoseconds MOST_PER_TICK = 500 * MICROSECOND;
static const nanoseconds AUDIT_PERIOD = 100 * MILLISECOND;
static const nanoseconds OWNER_PATIENCE = 5 * MILLISECOND;
static const double LARGEST_BLOCK = 0x1p40;
static const double PLAUSIBLE_SAMPLE = 0x1p22;
/* With no allowance while it waits, what a process does on waking would never be seen. */
static const double LEAST_BUSY = 1.0 / 16;
static const double LARGEST_SHARE = 0.25;

static void set_open(struct growth *growth, bool is_open)
{
    struct malloc_sampling *mallocs = &growth->mallocs;
    struct watchpoint_order order = {0};
    if (mallocs->is_open == is_open)
        return;
    if (is_open)
        order.aim = (struct watchpoint_aim){WATCH_EXECUTE, growth->capture->target->malloc};
    nanoseconds start = clock_now();
    watchpoint_set_order(growth->watchpoints, growth->watchpoint, order);
    mallocs->spent += clock_now() - start;
    mallocs->is_open = is_open;
    mallocs->caller = 0;
}

static void blend(double *mean, double value)
{
    *mean += (value - *mean) / COST_MEMORY;
}

static void audit(struct growth *growth, nanoseconds now)
{
    struct malloc_sampling *mallocs = &growth->mallocs;
    const struct record_options *options = growth->capture->context->options;
    nanoseconds cpu = clock_read(growth->cpu_clock);
    nanoseconds wall = now - mallocs->audited_at;
    nanoseconds busy = IDLE_FACTOR * (cpu - mallocs->audited_cpu);
    mallocs->tick_length = mallocs->audited_at ? wall / mallocs->ticks : SECOND / options->rate;
    double share = mallocs->audited_at && busy < wall ? (double)busy / (double)wall : 1;
    share = share > LEAST_BUSY ? share : LEAST_BUSY;
    mallocs->allowance = (double)mallocs->tick_length * share * options->allocation_cost / 100;
    mallocs->audited_at = now;
    mallocs->audited_cpu = cpu;
    mallocs->ticks = 0;
}

/* Counts an open tick, which has been watched until now. */
static void close_tick(struct growth *growth, bool is_cut_short)
{
    struct malloc_sampling *mallocs = &growth->mallocs;
    nanoseconds elapsed = clock_now() - mallocs->opened_at;
    double ran = elapsed > mallocs->spent ? (double)(elapsed - mallocs->spent) : 0;
    /* The calls that a stop puts off to the next tick are seen only if that one is open too. */
    double seen = is_cut_short ? ran / (double)mallocs->tick_length
                               : (ran + mallocs->chance * (double)mallocs->spent) /
                                     (ran + (double)mallocs->spent + 1);
    double cost = (double)mallocs->spent;
    /* Each counts by the calls that it stands for, since a tick with none has missed none. */
    if (mallocs->spent > 0 && mallocs->calls > 0) {
        blend(&mallocs->calls_seen, mallocs->calls);
        blend(&mallocs->calls_made, mallocs->calls / (seen < 0.02 ? 0.02 : seen > 1 ? 1 : seen));
    }
    blend(&mallocs->tick_cost, cost);
    mallocs->opened_at = 0;
}

void mallocs_tick(struct growth *growth)
{
    struct malloc_sampling *mallocs = &growth->mallocs;
    nanoseconds now = growth->capture->context->now;
    mallocs_find_owners(growth);
    if (!growth->capture->target->malloc)
        return;
    mallocs->ticks++;
    if (now - mallocs->audited_at >= AUDIT_PERIOD)
        audit(growth, now);
    if (mallocs->opened_at)
        close_tick(growth, false);
    mallocs->spent = mallocs->calls = 0;
    mallocs->chance =
        mallocs->tick_cost > mallocs->allowance ? mallocs->allowance / mallocs->tick_cost : 1;
    set_open(growth, random_fraction(&growth->random) < mallocs->chance);
    mallocs->opened_at = mallocs->is_open ? clock_now() : 0;
}

void mallocs_note_stop(struct growth *growth, nanoseconds held)
{
    struct malloc_sampling *mallocs = &growth->mallocs;
    mallocs->spent += held + UNSEEN_TRAP_COST;
    if (!mallocs->opened_at || mallocs->spent < MOST_PER_TICK || mallocs->caller)
        return;
    close_tick(growth, true);
    set_open(growth, false);
}

static void take_call(struct growth *growth, struct watchpoint *watchpoint,
                      const struct ptrace_stop *trap)
{
    struct malloc_sampling *mallocs = &growth->mallocs;
    const struct arch *arch = arch_host();
    uint64_t size = trap->registers.values[arch->argument_register];
    remote_addr back =
        arch->find_return_address(&growth->capture->target->process->memory, &trap->registers);
    bool is_from_ruby = is_in_ruby(growth, back);
    double chance = size < SURE_BLOCK ? (double)size / SURE_BLOCK : 1;
    mallocs->calls++;
    if (!back || mallocs->caller || !mallocs->is_open || (is_from_ruby && size < LARGE_BUFFER) ||
        (double)size > LARGEST_BLOCK || random_fraction(&growth->random) >= chance ||
        !watchpoint_set_aim(watchpoint, (struct watchpoint_aim){WATCH_EXECUTE, back}))
        return;
    double covered = mallocs->calls_made > 0 ? mallocs->calls_seen / mallocs->calls_made : 1;
    mallocs->caller = trap->tid;
    mallocs->size = size;
    mallocs->weight = 1 / (chance * mallocs->chance * covered);
    mallocs->is_from_ruby = is_from_ruby;
    tracer_expect_trap(growth->capture->context->tracer);
}

/* Where few calls are seen, one lucky sample could stand for more than the whole process. */
static double bounded_weight(const struct growth *growth)
{
    const struct malloc_sampling *mallocs = &growth->mallocs;
    if (mallocs->weight * (double)mallocs->size < PLAUSIBLE_SAMPLE)
        return mallocs->weight;
    double most = (double)process_resident(growth->capture->target->process) * LARGEST_SHARE /
                  (double)mallocs->size;
    return mallocs->weight < most ? mallocs->weight : most > 1 ? most : 1;
}

static void take_return(struct growth *growth, const struct ptrace_stop *trap)
{
    struct malloc_sampling *mallocs = &growth->mallocs;
    remote_addr address = trap->registers.values[arch_host()->result_register];
    bool is_in_extension;
    if (!address)
        return;
    mallocs_find_owners(growth);
    blocks_end_within(&growth->blocks, growth->capture, address, mallocs->size);
    uint64_t serial = growth_add_sample(growth, trap->tid, SAMPLED_MALLOC, &is_in_extension);
    if (!serial)
        return;
    struct block block = {.address = address,
                          .size = mallocs->size,
                          .fate = growth_fate(serial, bounded_weight(growth), mallocs->size)};
    if (!mallocs->is_from_ruby) {
        blocks_add(&growth->blocks, growth->capture, block);
        return;
    }
    struct fresh_buffer *fresh = vec_extend(&mallocs->fresh, 1);
    *fresh = (struct fresh_buffer){.block = block,
                                   .may_be_native = is_in_extension,
                                   .give_up_at = clock_now() + OWNER_PATIENCE};
    clues_gather(growth, trap, &fresh->clues);
}

void mallocs_take_trap(struct growth *growth, struct watched_thread *thread,
                       const struct ptrace_stop *trap)
{
    struct malloc_sampling *mallocs = &growth->mallocs;
    struct watchpoint *watchpoint = &thread->watchpoints[growth->watchpoint];
    remote_addr pc = trap->registers.values[REGISTER_PC];
    if (mallocs->caller != trap->tid) {
        if (pc == growth->capture->target->malloc)
            take_call(growth, watchpoint, trap);
        return;
    }
    if (pc == watchpoint->aim.address)
        take_return(growth, trap);
    mallocs->caller = 0;
    watchpoint_set_aim(watchpoint, growth->watchpoints->orders[growth->watchpoint].aim);
}

/* Gives whether it is done with. */
static bool find_owner(struct growth *growth, struct fresh_buffer *fresh, bool is_collecting)
{
    struct malloc_sampling *mallocs = &growth->mallocs;
    struct ruby_buffer_owner owner;
    nanoseconds now = clock_now();
    /* The call itself often starts a collection, and the pointer is stored only after that. */
    if (is_collecting)
        fresh->give_up_at = now + OWNER_PATIENCE;
    if (ruby_buffer_owner_find(growth->capture->target->vm, fresh->clues.words, fresh->clues.count,
                               fresh->block.address, &owner)) {
        mallocs->recent[mallocs->recent_count++ % RECENT_BUFFERS] =
            (struct caught_buffer){owner.slot.address, owner.buffer, fresh->block.size};
        survivors_add_buffer(growth->survivors, growth->capture, &owner, fresh->block.fate);
        return true;
    }
    if (now >= fresh->give_up_at && fresh->may_be_native)
        blocks_add(&growth->blocks, growth->capture, fresh->block);
    return now >= fresh->give_up_at;
}

void mallocs_find_owners(struct growth *growth)
{
    struct malloc_sampling *mallocs = &growth->mallocs;
    struct ruby_gc gc;
    size_t kept = 0;
    if (mallocs->fresh.count == 0 || !ruby_gc_read(growth->capture->target->vm, &gc))
        return;
    vec_each (fresh, &mallocs->fresh) {
        if (!find_owner(growth, fresh, gc.running))
            mallocs->fresh.items[kept++] = *fresh;
    }
    mallocs->fresh.count = kept;
}

bool mallocs_cover(const struct growth *growth, const struct ruby_buffer_owner *owner,
                   remote_addr address)
{
    for (size_t i = 0; i < RECENT_BUFFERS; i++) {
        const struct caught_buffer *caught = &growth->mallocs.recent[i];
        if (caught->object == owner->slot.address && address - caught->start < caught->size)
            return true;
    }
    return false;
}
