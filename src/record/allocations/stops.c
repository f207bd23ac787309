/* Giving traced threads their watchpoints, and answering their stops. */
#include "stops.h"
#include "adoption.h"
#include "aiming.h"
#include "new_objects.h"
#include "refills.h"
#include "retention.h"

enum {
    MOST_REFUSALS = 8
};

static bool wants_watchpoints(struct allocations *allocations, const struct capture_thread *thread)
{
    return thread && thread->task && !thread->task->gone &&
           (table_find(&allocations->watchpoints.threads, &thread->task->tid) ||
            may_adopt(allocations, thread->found_at));
}

static bool adopt_threads(struct allocations *allocations, struct error *error)
{
    vec_each (ractor, &allocations->capture->world.ractors) {
        vec_each (address, &ractor->threads.members) {
            const struct capture_thread *thread =
                capture_find_thread(allocations->capture, *address);
            if (wants_watchpoints(allocations, thread) &&
                !watchpoint_set_adopt(&allocations->watchpoints, allocations->context->tracer,
                                      vm_of(allocations), ractor->address, thread->task->tid,
                                      error))
                return false;
        }
    }
    return true;
}

bool stops_tick(struct allocations *allocations, struct error *error)
{
    struct watchpoint_set *set = &allocations->watchpoints;
    bool lost_all =
        watchpoint_set_prune(set, allocations->context->tracer) && set->threads.count == 0;
    if (!lost_all && allocations->context->now >= allocations->adopt_at &&
        !adopt_threads(allocations, error))
        return false;
    if (lost_all ||
        (set->refusals >= MOST_REFUSALS && allocations->context->now >= allocations->adopt_at))
        allocations->adopt_at = allocations->context->now + ADOPTION_PAUSE;
    return true;
}

/* Gives the size of the block that the refill which has just come was drawn from. */
static uint64_t draw_next_refill(struct allocations *allocations, struct watched_thread *thread)
{
    uint64_t finished = thread->block;
    thread->block = pacing_block(&allocations->pacing);
    uint64_t place = 1 + random_below(&allocations->pacing.random, thread->block);
    watchpoint_set_period(&thread->watchpoints[REFILL_WATCHPOINT], thread->block_rest + place);
    thread->block_rest = thread->block - place;
    return finished;
}

bool stops_take_trap(struct allocations *allocations, const struct ptrace_stop *trap)
{
    struct watched_thread *thread = table_find(&allocations->watchpoints.threads, &trap->tid);
    if (!thread)
        return false;
    allocations->awaits_first_trap = false;
    if (follows_objects(allocations) && retention_take_trap(allocations, thread, trap))
        return true;
    size_t watchpoint = 0;
    while (watchpoint < watchpoint_count() && thread->watchpoints[watchpoint].fd != trap->trap)
        watchpoint++;

    struct new_object made;
    bool is_made = false;
    allocations->has_fresh_aim = false;
    if (watchpoint == REFILL_WATCHPOINT ||
        (watchpoint < watchpoint_count() && is_searching(allocations))) {
        struct refill refill = {thread->watchpoints[watchpoint].aim, &trap->registers,
                                is_searching(allocations) ? 1
                                                          : draw_next_refill(allocations, thread)};
        take_refill(allocations, &refill);
    } else if (watchpoint < allocations->slot_watchpoint_end) {
        struct sampled_page *sampled = &allocations->pages[watchpoint];
        is_made = sampled->next < sampled->count && read_new_object(allocations, sampled, &made);
        aim_at_slot(allocations, watchpoint);
    }
    if (is_made && allocations->named_in_stop > 0) {
        allocations->named_in_stop--;
        add_new_object(allocations, &made);
        is_made = false;
    }

    nanoseconds held = tracer_resume(allocations->context->tracer, trap);
    if (allocations->has_fresh_aim)
        tracer_expect_trap(allocations->context->tracer);
    allocations->context->batch->stats.paused += held;
    allocations->context->batch->stats.stops++;
    pacing_note_stop(&allocations->pacing, held);
    if (is_made)
        add_new_object(allocations, &made);
    return true;
}
