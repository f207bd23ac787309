/* Handing each tick and each trap to the parts that follow memory. */
#include "retention.h"
#include "aiming.h"
#include "rbsample/target/live/pagemap.h"

void retention_start(struct allocations *allocations)
{
    struct random *random = &allocations->pacing.random;
    pid_t pid = allocations->capture->target->process->pid;
    allocations->survivors.random.state = random_next(random);
    allocations->growth = (struct growth){
        .capture = allocations->capture,
        .watchpoints = &allocations->watchpoints,
        .watchpoint = marking_watchpoint() - 1,
        .survivors = &allocations->survivors,
        .random = {random_next(random)},
        .cpu_clock = allocations->cpu_clock,
        .blocks = {.pagemap = follows_objects(allocations) ? pagemap_open(pid) : -1,
                   .random = {random_next(random)}},
    };
}

static void check_for_lost_moves(struct allocations *allocations)
{
    struct survivors *survivors = &allocations->survivors;
    struct ruby_gc gc;
    if (!survivors->awaits_moves || !ruby_gc_read(vm_of(allocations), &gc))
        return;
    /* If Ruby code runs in the middle of the compaction, what is counted then was really made. */
    if (!gc.running || gc.count != survivors->last_count)
        allocations->before_moves.total = 0;
    if (gc.compacts && gc.count == survivors->last_count)
        return;
    allocations->before_moves.total = 0;
    survivors_lose_moves(survivors, allocations->capture);
    aim_at_collections(allocations);
}

void retention_aim(struct allocations *allocations)
{
    watchpoint_set_order(&allocations->watchpoints, allocations->growth.watchpoint,
                         (struct watchpoint_order){0});
    allocations->growth.mallocs.is_open = false;
    aim_at_collections(allocations);
}

void retention_tick(struct allocations *allocations)
{
    struct growth *growth = &allocations->growth;
    faults_tick(growth);
    blocks_review(&growth->blocks, allocations->capture);
    check_for_lost_moves(allocations);
    mallocs_tick(growth);
}

static void count_moves(struct allocations *allocations)
{
    const struct ruby_allocated *before = &allocations->before_moves;
    struct ruby_allocated after;
    bool is_counted = before->total && ruby_gc_allocated(vm_of(allocations), &after);
    for (size_t i = 0; is_counted && i < after.pool_count; i++)
        allocations->moved.by_pool[i] += after.by_pool[i] - before->by_pool[i];
    allocations->before_moves.total = 0;
}

static void take_collection(struct allocations *allocations)
{
    struct survivors *survivors = &allocations->survivors;
    struct ruby_vm *vm = vm_of(allocations);
    struct ruby_gc gc;
    if (!ruby_gc_read(vm, &gc))
        return;
    if (!survivors->awaits_moves && gc.phase == GC_PHASE_MARKING) {
        mallocs_find_owners(&allocations->growth);
        survivors_judge(survivors, allocations->capture, &gc);
        if (survivors->awaits_moves && ruby_heap_moved_word(vm))
            ruby_gc_allocated(vm, &allocations->before_moves);
    } else if (survivors->awaits_moves && gc.count == survivors->last_count &&
               ruby_heap_has_moved(vm, &gc)) {
        survivors_follow_moves(survivors, allocations->capture);
        count_moves(allocations);
    }
    if (survivors->awaits_moves && !ruby_heap_moved_word(vm))
        survivors_lose_moves(survivors, allocations->capture);
    aim_at_collections(allocations);
}

bool retention_take_trap(struct allocations *allocations, struct watched_thread *thread,
                         const struct ptrace_stop *trap)
{
    struct growth *growth = &allocations->growth;
    bool is_malloc = trap->trap == thread->watchpoints[growth->watchpoint].fd;
    if (is_malloc)
        mallocs_take_trap(growth, thread, trap);
    else if (trap->trap == thread->watchpoints[marking_watchpoint()].fd)
        take_collection(allocations);
    else if (!faults_take_trap(growth, trap))
        return false;

    nanoseconds held = tracer_resume(allocations->context->tracer, trap);
    allocations->context->batch->stats.paused += held;
    allocations->context->batch->stats.stops++;
    if (is_malloc)
        mallocs_note_stop(growth, held);
    return true;
}

void retention_finish(struct allocations *allocations)
{
    mallocs_find_owners(&allocations->growth);
    allocations->growth.mallocs.fresh.count = 0;
    survivors_finish(&allocations->survivors, allocations->capture);
    blocks_finish(&allocations->growth.blocks, allocations->capture);
}

void retention_free(struct allocations *allocations)
{
    faults_let_go(&allocations->growth);
    vec_free(&allocations->growth.mallocs.fresh);
    blocks_free(&allocations->growth.blocks);
    survivors_free(&allocations->survivors);
}
