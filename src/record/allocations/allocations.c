/*
 * One watchpoint catches a thread as it takes a fresh page of slots, which is a refill. Some of the
 * page's free slots are then chosen, and another watchpoint moves from one to the next, to catch
 * whichever thread makes an object there.
 */
#include "allocations.h"
#include "aiming.h"
#include "hits.h"
#include "rbsample/base/alloc.h"
#include "retention.h"
#include "stops.h"

/* An allocator that is in use shows itself long before this many objects. */
static const uint64_t VERIFY_PATIENCE = 1000000;
/* Watchpoints that work catch a thread for the first time long before this many objects. */
static const uint64_t TRAP_PATIENCE = 1000000;
/* Besides that, this many of the gaps in which pacing has them switched off. */
static const uint64_t GAP_PATIENCE = 4;
static const nanoseconds PARALLEL_MEMORY = SECOND;

static void give_up(struct allocations *allocations, const struct error *why)
{
    struct error warning = *why;
    error_set(&warning, "allocations in process %d are not being sampled: %s",
              allocations->capture->target->process->pid, why->cause);
    error_remedy(&warning, "%s", why->remedy);
    tick_warn(allocations->context, allocations->capture->target, &warning);
    allocations->has_failed = true;
    allocations_let_go(allocations);
}

static void give_up_on_build(struct allocations *allocations)
{
    struct error why;
    error_set(&why, "this build of Ruby does not allocate as its layout says");
    error_remedy(&why, "Install its debug symbols, or pass a --layout printed from a build that "
                       "has them.");
    give_up(allocations, &why);
}

static void use_stops(struct allocations *allocations)
{
    struct error why;
    allocations_let_go(allocations);
    allocations->is_in_kernel = false;
    allocations->capture->is_kept_traced = true;
    allocations->first_count = allocations->count;
    if (!watchpoint_check_access(allocations->capture->target->process->pid, &why))
        give_up(allocations, &why);
}

static void fall_back_to_stops(struct allocations *allocations, enum hits_obstacle obstacle)
{
    static const char *const reasons[][2] = {
        [HITS_NOT_HELD] = {"no thread of ours can preempt them",
                           "rbsample needs CAP_SYS_NICE, the use of all the target's CPUs, and a "
                           "target that is not real-time itself."},
        [HITS_NOT_SET] = {"the kernel's traps cannot be set on them all",
                          "Raise `ulimit -Hn`, end any debugger, or try when fewer threads start."},
        [HITS_LATE_FOR_LABELS] = {"a rule for labels reads what may change",
                                  "Give the rule `once`, if its value holds for a whole call."},
    };
    struct error warning;
    error_set(&warning, "sampling the allocations of process %d will stop its threads: %s",
              allocations->capture->target->process->pid, reasons[obstacle][0]);
    error_remedy(&warning, "%s", reasons[obstacle][1]);
    if (!allocations->context->has_fallen_back)
        tick_warn(allocations->context, allocations->capture->target, &warning);
    allocations->context->has_fallen_back = true;
    use_stops(allocations);
}

struct allocations *allocations_new(struct capture *capture)
{
    struct allocations *allocations = xcalloc(1, sizeof *allocations);
    allocations->capture = capture;
    allocations->context = capture->context;
    allocations->slot_watchpoint_end =
        follows_objects(allocations) ? marking_watchpoint() - 1 : watchpoint_count();
    allocations->pacing.budget = allocations->context->options->allocation_cost / 100.0;
    allocations->pacing.random.state = allocations->context->now ^ capture->target->identity;
    allocations->cpu_clock = CLOCK_MONOTONIC;
    clock_getcpuclockid(capture->target->process->pid, &allocations->cpu_clock);
    retention_start(allocations);
    struct ruby_allocated allocated = {0};
    ruby_gc_allocated(vm_of(allocations), &allocated);
    allocations->count = allocated.total;
    struct error why;
    allocations->began = allocations->context->now;
    allocations->is_in_kernel = true;
    if (!ruby_heap_is_readable(vm_of(allocations), &why))
        give_up(allocations, &why);
    else if (!capture->kernel || follows_objects(allocations))
        use_stops(allocations);
    return allocations;
}

void allocations_free(struct allocations *allocations)
{
    if (!allocations)
        return;
    hits_let_go(allocations);
    watchpoint_set_free(&allocations->watchpoints);
    retention_free(allocations);
    vec_free(&allocations->scratch);
    vec_free(&allocations->free_slots);
    free(allocations);
}

void allocations_let_go(struct allocations *allocations)
{
    calibration_finish(&allocations->calibration, allocations->capture);
    hits_let_go(allocations);
    faults_let_go(&allocations->growth);
    watchpoint_set_free(&allocations->watchpoints);
    memset(allocations->pages, 0, sizeof allocations->pages);
    allocations->pacing.is_started = false;
    allocations->poll_at = 0;
}

void allocations_finish(struct allocations *allocations)
{
    calibration_finish(&allocations->calibration, allocations->capture);
    retention_finish(allocations);
}

static void advance(struct allocations *allocations, uint64_t count)
{
    bool was_open = allocations->pacing.is_open;
    nanoseconds wait = pacing_advance(&allocations->pacing, count);
    allocations->poll_at = wait ? clock_now() + wait : 0;
    if (allocations->pacing.is_open != was_open && !is_searching(allocations))
        aim_refills(allocations);
}

static bool verify_allocator(struct allocations *allocations, uint64_t count)
{
    struct ruby_newobj_cache allocator;
    if (count == allocations->unverified_count)
        return false;
    allocations->unverified_count = count;
    vec_each (ractor, &allocations->capture->world.ractors) {
        if (ruby_newobj_cache_verify(vm_of(allocations), ractor->address) &&
            ruby_newobj_cache_read(vm_of(allocations), ractor->address, &allocator)) {
            allocations->pool_count = allocator.pool_count;
            allocations->first_count = count;
            allocations->awaits_first_trap = true;
            return true;
        }
    }
    if (count - allocations->count > VERIFY_PATIENCE)
        give_up_on_build(allocations);
    return false;
}

/* Whatever keeps the watchpoints from working, their silence must not read as "no allocations". */
static void mind_silence(struct allocations *allocations)
{
    uint64_t patience = TRAP_PATIENCE + GAP_PATIENCE * pacing_gap(&allocations->pacing);
    if (!allocations->awaits_first_trap || allocations->count - allocations->first_count < patience)
        return;
    if (allocations->is_in_kernel) {
        if (allocations->has_traps)
            fall_back_to_stops(allocations, HITS_NOT_SET);
        return;
    }
    struct error warning;
    pid_t rival =
        allocations->watchpoints.refusals ? tracer_rival(allocations->context->tracer) : 0;
    error_set(&warning, "process %d is allocating, but its allocations are not being sampled",
              allocations->capture->target->process->pid);
    if (rival)
        error_remedy(&warning, "Process %d is tracing it. End that first.", rival);
    else
        error_remedy(&warning, "Its threads may block SIGURG, or end before a tick finds them. "
                               "`rbsample heap` counts its objects all the same.");
    tick_warn(allocations->context, allocations->capture->target, &warning);
    allocations->awaits_first_trap = false;
}

/* A new Ractor is taken to be busy until that is known. */
static bool runs_in_parallel(struct allocations *allocations)
{
    const struct ruby_world *world = &allocations->capture->world;
    size_t running = 0;
    vec_each (ractor, &world->ractors)
        running += ractor->gvl_holder != 0;
    if (running > 1 || world->ractors.count > allocations->ractor_count)
        allocations->parallel_until = allocations->context->now + PARALLEL_MEMORY;
    allocations->ractor_count = world->ractors.count;
    return world->ractors.count > 1 && allocations->context->now < allocations->parallel_until;
}

void allocations_tick(struct allocations *allocations)
{
    struct ruby_allocated allocated;
    if (allocations->has_failed || !ruby_gc_allocated(vm_of(allocations), &allocated) ||
        (!allocations->pool_count && !verify_allocator(allocations, allocated.total)))
        return;
    uint64_t count = allocated.total;
    if (count < allocations->count)
        return;
    allocations->calibration.gap = pacing_gap(&allocations->pacing);
    allocations->calibration.is_mixed = allocated.pool_count < allocations->pool_count;
    for (size_t i = 0; i < allocated.pool_count; i++)
        allocated.by_pool[i] -= allocations->moved.by_pool[i];
    if (!allocations->before_moves.total)
        calibration_update(&allocations->calibration, &allocations->capture->world,
                           allocations->context->now, &allocated);
    /* The first, denser sampling is for the recording, and not for each process that it forks. */
    struct tick_context *context = allocations->context;
    context->allocation_cost += allocations->pacing.spent - allocations->counted_cost;
    allocations->counted_cost = allocations->pacing.spent = context->allocation_cost;
    allocations->pacing.rivals = allocations->context->target_count - 1;
    allocations->pacing.is_parallel = runs_in_parallel(allocations);
    bool is_new = !allocations->pacing.is_started;
    advance(allocations, count);
    /* A search also ends when the Ractors that called for it do. */
    if (is_new ||
        (is_searching(allocations) ? count != allocations->count : allocations->is_aimed_to_search))
        aim_all(allocations);
    if (is_new && follows_objects(allocations))
        retention_aim(allocations);
    allocations->count = count;
    struct error why;
    enum hits_obstacle obstacle = allocations->is_in_kernel ? hits_tick(allocations) : HITS_FREE;
    if (obstacle != HITS_FREE)
        fall_back_to_stops(allocations, obstacle);
    if (!allocations->is_in_kernel && !allocations->has_failed && !stops_tick(allocations, &why))
        give_up(allocations, &why);
    mind_silence(allocations);
    if (follows_objects(allocations) && !allocations->has_failed)
        retention_tick(allocations);
}

nanoseconds allocations_poll(struct allocations *allocations)
{
    struct ruby_allocated allocated;
    if (!allocations->poll_at || allocations->context->now < allocations->poll_at)
        return allocations->poll_at;
    allocations->poll_at = 0;
    if (ruby_gc_allocated(vm_of(allocations), &allocated))
        advance(allocations, allocated.total);
    return allocations->poll_at;
}

static void mind_site(struct allocations *allocations)
{
    if (allocations->site.is_unsound && !allocations->has_failed)
        give_up_on_build(allocations);
}

bool allocations_take_trap(struct allocations *allocations, const struct ptrace_stop *trap)
{
    bool is_taken = stops_take_trap(allocations, trap);
    mind_site(allocations);
    return is_taken;
}

void allocations_take_hits(struct allocations *allocations, nanoseconds held, bool may_name)
{
    hits_take(allocations, held);
    mind_site(allocations);
    if (may_name && (!held || hits_are_urgent(allocations, held)))
        hits_name(allocations);
}
